#include "collector/sql/frame_table.hpp"

#include "collector/sql/list_table.hpp"
#include "collector/trace/memory_scan.hpp"

namespace prof::sql {
namespace {

using store::FrameId;

class FrameCursor : public Cursor {
 public:
  explicit FrameCursor(store::StoreReader& reader)
      : reader_(reader), text_(reader), count_(store::count_frames(reader.database())) {}

  void start(const Filter& filter) override {
    id_ = 0;
    last_ = count_;
    if (!filter.id) return;
    last_ = std::min(store::number(*filter.id), count_);
    id_ = store::number(*filter.id) - 1;
  }
  bool next() override {
    if (id_ >= last_) return false;
    node_ = store::read_frame_node(reader_, static_cast<FrameId>(++id_));
    return true;
  }
  Value value(std::size_t column) override {
    switch (column) {
      case 0:
        return row_id();
      case 1:
        return id_value(node_.parent);
      case 2:
        return text(node_.function);
      case 3:
        return text(node_.file);
      case 4:
        return id_value(node_.line);
      case 5:
        return text(node_.module);
      case 6:
        return id_value(node_.offset);
      default:
        return std::int64_t{node_.is_inlined};
    }
  }
  [[nodiscard]] std::int64_t row_id() const override { return static_cast<std::int64_t>(id_); }

 private:
  Value text(store::LabelId label) {
    return label != store::LabelId{} ? Value(text_.label(label)) : Value();
  }

  store::StoreReader& reader_;
  trace::MemoryText text_;
  std::uint64_t count_;
  std::uint64_t id_ = 0;
  std::uint64_t last_ = 0;
  store::FrameNode node_;
};

}  // namespace

Table frame_table(const Trace& trace) {
  return {.name = "frame",
          .columns = {{"id", kInteger, Index::Id},
                      {"parent", kInteger},
                      {"function", kText},
                      {"file", kText},
                      {"line", kInteger},
                      {"module", kText},
                      {"module_offset", kInteger},
                      {"inlined", kInteger}},
          .rows = store::count_frames(trace.view().reader().database()),
          .open = [&trace] { return std::make_unique<FrameCursor>(trace.view().reader()); }};
}

}  // namespace prof::sql
