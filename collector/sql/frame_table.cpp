#include "collector/sql/frame_table.hpp"

#include "collector/sql/list_table.hpp"
#include "collector/trace/memory_scan.hpp"

namespace prof::sql {
namespace {

using store::FrameId;

// Ids run from 1 with no gaps.
std::uint32_t count_frames(store::StoreReader& reader) {
  sqlite::Rows row = reader.database().query("SELECT coalesce(max(id), 0) FROM frame");
  return row.next() ? row.as<std::uint32_t>(0) : 0;
}

class FrameCursor : public Cursor {
 public:
  explicit FrameCursor(store::StoreReader& reader)
      : reader_(reader), text_(reader), count_(count_frames(reader)) {}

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
      default:
        return text(node_.module);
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
                      {"module", kText}},
          .rows = count_frames(trace.view().reader()),
          .open = [&trace] { return std::make_unique<FrameCursor>(trace.view().reader()); }};
}

}  // namespace prof::sql
