#include "collector/trace/event_scan.hpp"

#include <algorithm>

namespace prof::trace {

std::string_view Presenter::args(const Event& event) {
  const std::string_view members = event.arg_members();
  if (members.empty()) return "{}";
  args_ = '{';
  args_ += members;
  return args_ += '}';
}

Span Presenter::span(const Event& event) {
  const store::Row& row = event.row();
  const store::Name label = name(row.name);
  return {.id = event.id(),
          .parent = row.parent,
          .process = event.lane->process,
          .track = event.lane->track,
          .name = label.text,
          .kind = label.kind,
          .start_ns = row.start,
          .duration_ns = row.duration(),
          .self_ns = row.self(),
          .depth = event.lane->depth,
          .finished = !row.has(store::Row::kUnfinished),
          .args = args(event)};
}

Instant Presenter::instant(const Event& event) {
  return {.process = event.lane->process,
          .track = event.lane->track,
          .span = event.row().parent,
          .name = name(event.row().name).text,
          .time_ns = event.row().start,
          .args = args(event)};
}

CounterSample Presenter::counter_sample(const Event& event) {
  return {.process = event.lane->process,
          .name = name(event.row().name).text,
          .time_ns = event.row().start,
          .value = event.row().sample()};
}

EventScan::EventScan(const View& view, LaneKind kind, const Filter& filter)
    : view_(view), kind_(kind), filter_(filter), is_selective_(filter.name || filter.parent) {
  filter_.range = intersect(filter.range, view.window());
  if (filter.name) {
    names_ = view.reader().find_names(*filter.name);
    if (names_.empty()) return;
  }
  if (filter.id) {
    start_at_id(*filter.id);
  } else if (filter.parent && *filter.parent != SpanId{}) {
    start_below(*filter.parent);
  } else if (filter.track) {
    lanes_ = view.reader().lanes_of(*filter.track);
  } else {
    has_more_lanes_ = true;
  }
}

void EventScan::start_at_id(SpanId id) {
  const std::optional<store::FoundRow> found = view_.reader().find_row(id);
  if (!found) return;
  lane_ = view_.reader().lane(found->chunk->lane);
  if (wants(lane_) && filter_.range.overlaps(found->row().start, found->row().end)) {
    found_by_id_ = Slice{.chunk = found->chunk, .first = found->index, .last = found->index + 1};
  }
}

void EventScan::start_below(SpanId parent) {
  store::StoreReader& reader = view_.reader();
  const std::optional<store::FoundRow> found = reader.find_row(parent);
  if (!found) return;
  const store::LaneInfo lane = reader.lane(found->chunk->lane);
  const store::Row& row = found->row();
  lanes_ = reader.span_lanes(lane.track, lane.depth + 1);
  std::int64_t lag = 0;
  if (row.has(store::Row::kLaunch)) {
    lag = reader.state().launch_lag_ns;
    std::ranges::copy(reader.stream_lanes(lane.process), std::back_inserter(lanes_));
  }
  filter_.range.start_ns = std::max(filter_.range.start_ns, row.start - lag);
  parent_end_ns_ = std::max(row.end, row.start + lag);
}

bool EventScan::wants(const store::LaneInfo& lane) const {
  return lane.kind == kind_ && filter_.process.value_or(lane.process) == lane.process &&
         filter_.track.value_or(lane.track) == lane.track &&
         filter_.depth.value_or(lane.depth) == lane.depth;
}

bool EventScan::passes(const store::Row& row) {
  if (filter_.parent && row.parent != *filter_.parent) {
    // A span's children follow one another in a lane, though the last may begin after its end.
    if (row.start > parent_end_ns_) {
      index_ = slice_.last;
      cursor_.reset();
    }
    return false;
  }
  return !filter_.name || std::ranges::find(names_, row.name) != names_.end();
}

bool EventScan::next_lane() {
  do {
    if (next_lane_ == lanes_.size()) {
      if (!has_more_lanes_) return false;
      lanes_ = view_.reader().lanes_after(lanes_.empty() ? LaneId{} : lanes_.back().id);
      next_lane_ = 0;
      has_more_lanes_ = !lanes_.empty();
      if (!has_more_lanes_) return false;
    }
    lane_ = lanes_[next_lane_++];
  } while (!wants(lane_));
  cursor_.emplace(view_.reader(), lane_.id, filter_.range, names_);
  return true;
}

bool EventScan::next_slice() {
  std::optional<Slice> slice = std::exchange(found_by_id_, std::nullopt);
  while (!slice) {
    if (cursor_) slice = cursor_->next();
    if (!slice && !next_lane()) return false;
  }
  slice_ = std::move(*slice);
  clip_to_window(view_, lane_, slice_);
  index_ = slice_.first;
  return true;
}

}  // namespace prof::trace
