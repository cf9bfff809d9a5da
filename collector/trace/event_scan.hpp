#pragma once

#include <prof/trace.hpp>

#include <optional>
#include <string>
#include <vector>

#include "collector/trace/lane_cursor.hpp"

namespace prof::trace {

// One stored row, with what it takes to present it.
struct Event {
  const store::LaneInfo* lane;
  const store::Chunk* chunk;
  std::size_t index;

  [[nodiscard]] const store::Row& row() const { return chunk->rows[index]; }
  [[nodiscard]] SpanId id() const { return chunk->id_of(index); }
  [[nodiscard]] std::string_view arg_members() const { return chunk->args_of(index); }
};

// Makes the public form of events. Its text is valid until the next call.
class Presenter {
 public:
  explicit Presenter(store::StoreReader& reader) : reader_(reader) {}

  store::Name name(store::NameId id) {
    if (!page_ || !page_->holds(id)) page_ = reader_.name_page(id);
    return (*page_)[id];
  }
  std::string_view args(const Event& event);

  Span span(const Event& event);
  Instant instant(const Event& event);
  CounterSample counter_sample(const Event& event);

 private:
  store::StoreReader& reader_;
  std::shared_ptr<const store::NamePage> page_;
  std::string args_;
};

// Goes through the events of one kind that pass a filter, lane by lane.
class EventScan {
 public:
  EventScan(const View& view, LaneKind kind, const Filter& filter);
  EventScan(const EventScan&) = delete;
  EventScan& operator=(const EventScan&) = delete;

  bool next() {
    do {
      if (++index_ >= slice_.last && !next_slice()) return false;
    } while (is_selective_ && !passes(slice_.chunk->rows[index_]));
    return true;
  }
  [[nodiscard]] Event event() const {
    return {.lane = &lane_, .chunk = slice_.chunk.get(), .index = index_};
  }

  // In place of next(). A slice also has the rows that a name or a parent would leave out.
  bool next_slice();
  [[nodiscard]] const Slice& slice() const { return slice_; }
  [[nodiscard]] const store::LaneInfo& lane() const { return lane_; }

 private:
  void start_at_id(SpanId id);
  void start_below(SpanId parent);
  bool next_lane();
  [[nodiscard]] bool wants(const store::LaneInfo& lane) const;
  bool passes(const store::Row& row);

  const View& view_;
  LaneKind kind_;
  Filter filter_;
  bool is_selective_;
  std::vector<store::NameId> names_;
  std::vector<store::LaneInfo> lanes_;
  std::size_t next_lane_ = 0;
  bool has_more_lanes_ = false;
  store::LaneInfo lane_;
  std::optional<LaneCursor> cursor_;
  std::optional<Slice> found_by_id_;
  std::int64_t parent_end_ns_ = INT64_MAX;
  Slice slice_;
  std::size_t index_ = 0;
};

}  // namespace prof::trace
