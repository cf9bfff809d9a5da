#include "collector/tree/counter_lanes.hpp"

#include <algorithm>

namespace prof::tree {
namespace {

// Past this the lanes are closed, and a counter that returns gets another.
constexpr std::size_t kMaxOpenLanes = 32768;

}  // namespace

void CounterLanes::add(store::NameId name, std::int64_t time, double value) {
  auto found = by_name_.find(name);
  if (found == by_name_.end()) {
    if (by_name_.size() == kMaxOpenLanes) close();
    store::LaneWriter& lane = lanes_.open(
        {.process = process_, .track = track_, .kind = LaneKind::Counter, .name = name});
    found = by_name_.emplace(name, &lane).first;
  }
  store::LaneWriter& lane = *found->second;
  lane.append(store::Row::of_sample(name, std::max(time, lane.end_ns()), value));
}

void CounterLanes::close() {
  for (const auto& [name, lane] : by_name_) lanes_.close(*lane);
  by_name_.clear();
}

}  // namespace prof::tree
