#include "collector/trace/lane_cursor.hpp"

#include <algorithm>

namespace prof::trace {
namespace {

using store::Row;

std::int64_t time_in_children(store::StoreReader& reader, const store::LaneInfo& lane,
                              SpanId parent, TimeRange range) {
  std::int64_t time = 0;
  for (const store::LaneInfo& below : reader.span_lanes(lane.track, lane.depth + 1)) {
    for (LaneCursor cursor(reader, below.id, range);
         const std::optional<Slice> slice = cursor.next();) {
      for (const Row& child : slice->rows()) {
        if (child.parent != parent) continue;
        time += std::min(child.end, range.end_ns) - std::max(child.start, range.start_ns);
      }
    }
  }
  return std::min(time, range.end_ns - range.start_ns);
}

}  // namespace

Slice slice_of(store::ChunkPtr chunk, TimeRange range) {
  const std::vector<Row>& rows = chunk->rows;
  const auto first = std::ranges::partition_point(rows, [=](const Row& row) {
    return row.end <= range.start_ns && row.start < range.start_ns;
  });
  const auto last = std::partition_point(first, rows.end(),
                                         [=](const Row& row) { return row.start < range.end_ns; });
  return {.chunk = std::move(chunk),
          .first = static_cast<std::size_t>(first - rows.begin()),
          .last = static_cast<std::size_t>(last - rows.begin())};
}

void clip_to_window(const View& view, const store::LaneInfo& lane, Slice& slice) {
  const TimeRange window = view.window();
  const auto reaches_out = [&](const Row& row) {
    return row.start < window.start_ns || row.end > window.end_ns;
  };
  if (!reaches_out(slice.rows().front()) && !reaches_out(slice.rows().back())) return;

  auto copy = std::make_shared<store::Chunk>();
  copy->lane = slice.chunk->lane;
  copy->first_id = slice.chunk->id_of(slice.first);
  copy->add(*slice.chunk, slice.first, slice.last);
  for (const std::size_t index : {std::size_t{0}, copy->rows.size() - 1}) {
    Row& row = copy->rows[index];
    if (!reaches_out(row)) continue;
    const TimeRange clipped = intersect(window, {.start_ns = row.start, .end_ns = row.end});
    row.start = clipped.start_ns;
    row.end = clipped.end_ns;
    if (row.value != 0)
      row.value = time_in_children(view.reader(), lane, copy->id_of(index), clipped);
  }
  const std::size_t count = copy->rows.size();
  slice = {.chunk = std::move(copy), .first = 0, .last = count};
}

std::int64_t seek(store::StoreReader& reader, LaneId lane, std::int64_t time) {
  std::int64_t low = reader.first_chunk(lane);
  if (time <= reader.state().start_ns) return low;
  for (std::int64_t high = reader.chunk_count(lane); low < high;) {
    const std::int64_t middle = low + (high - low) / 2;
    if (reader.chunk_at(lane, middle).end_ns < time) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

LaneCursor::LaneCursor(store::StoreReader& reader, LaneId lane, TimeRange range,
                       std::span<const store::NameId> names)
    : reader_(&reader),
      lane_(lane),
      range_(range),
      names_(names),
      position_(seek(reader, lane, range.start_ns)),
      end_(range.start_ns < range.end_ns ? reader.chunk_count(lane) : 0),
      // A chunk that is found by time is likely to be asked for again.
      keep_next_(range.start_ns > 0) {}

std::optional<store::ChunkRef> LaneCursor::peek() {
  if (position_ < end_ && !names_.empty()) {
    position_ = reader_->next_with_names(lane_, position_, names_, range_.end_ns);
  }
  if (position_ >= end_) return std::nullopt;
  const store::ChunkRef ref = reader_->chunk_at(lane_, position_);
  return ref.start_ns < range_.end_ns ? std::optional(ref) : std::nullopt;
}

std::optional<Slice> LaneCursor::next() {
  while (const std::optional<store::ChunkRef> ref = peek()) {
    ++position_;
    Slice slice = slice_of(reader_->load(*ref, std::exchange(keep_next_, false)), range_);
    if (slice.first != slice.last) return slice;
  }
  return std::nullopt;
}

std::int64_t expected_events(const View& view) {
  const store::Tally& tally = view.reader().state().tally;
  std::int64_t events = tally.spans + tally.instants + tally.counter_samples;
  for (const AllocatorInfo& allocator : view.reader().allocators())
    events = std::min(events + allocator.events, store::kMaxTimeNs);
  return view.is_whole() ? events : 0;
}

}  // namespace prof::trace
