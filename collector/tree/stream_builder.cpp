#include "collector/tree/stream_builder.hpp"

#include <algorithm>
#include <cstdlib>

namespace prof::tree {
namespace {

using store::LaneWriter;

// Past this, the lane that is least likely to fit anything is closed.
constexpr std::size_t kMaxOpenLanes = 1024;

}  // namespace

void StreamBuilder::add_span(store::Row row, const Launch& launch, std::string_view args) {
  if (launch) {
    row.parent = launch->id;
    store_.note_launch_lag(std::abs(row.start - launch->start));
  }
  paths_.add(paths_.child(launch ? launch->path : store::PathId::Root, row.name), row);
  append(LaneKind::Span, row, args);
}

void StreamBuilder::add_instant(store::Row row, const Launch& launch, std::string_view args) {
  if (launch) row.parent = launch->id;
  append(LaneKind::Instant, row, args);
}

TrackBuilder::Launch StreamBuilder::restate(store::Row row, std::uint32_t depth,
                                            const Launch& parent, std::string_view args) {
  if (std::exchange(depth_, depth) != depth) {
    for (LaneWriter* lane : std::exchange(lanes_[0], {})) store_.lanes().close(*lane);
  }
  if (parent) row.parent = parent->id;
  if (parent && depth == 0) store_.note_launch_lag(std::abs(row.start - parent->start));
  const store::PathId path = paths_.child(parent ? parent->path : store::PathId::Root, row.name);
  paths_.add(path, row);
  return {.id = append(LaneKind::Span, row, args), .start = row.start, .path = path};
}

SpanId StreamBuilder::append(LaneKind kind, const store::Row& row, std::string_view args) {
  std::vector<LaneWriter*>& lanes = lanes_[kind == LaneKind::Span ? 0 : 1];
  auto lane = std::ranges::lower_bound(lanes, row.start, std::greater(), &LaneWriter::end_ns);
  if (lane == lanes.end()) {
    if (lanes.size() == kMaxOpenLanes) {
      store_.lanes().close(*lanes.front());
      lanes.erase(lanes.begin());
    }
    lane = lanes.insert(lanes.end(),
                        &store_.lanes().open({.process = process_,
                                              .track = track_,
                                              .kind = kind,
                                              .depth = kind == LaneKind::Span ? depth_ : 0}));
  }
  const SpanId id = (*lane)->next_id();
  (*lane)->append(row, args);
  std::rotate(
      std::ranges::lower_bound(lanes.begin(), lane, row.end, std::greater(), &LaneWriter::end_ns),
      lane, lane + 1);
  last_time_ = std::max(last_time_, row.end);
  return id;
}

void StreamBuilder::close() {
  for (const std::vector<LaneWriter*>& lanes : lanes_) {
    for (LaneWriter* lane : lanes) store_.lanes().close(*lane);
  }
}

}  // namespace prof::tree
