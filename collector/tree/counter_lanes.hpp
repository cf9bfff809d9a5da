#pragma once

#include <absl/container/btree_map.h>

#include "collector/store/lane_writer.hpp"

namespace prof::tree {

// The counters that one thread, or the sampler of one process, reports: a lane for each.
class CounterLanes {
 public:
  CounterLanes(store::LaneSet& lanes, ProcessId process, TrackId track)
      : lanes_(lanes), process_(process), track_(track) {}

  void add(store::NameId name, std::int64_t time, double value);
  void close();

 private:
  store::LaneSet& lanes_;
  ProcessId process_;
  TrackId track_;
  absl::btree_map<store::NameId, store::LaneWriter*> by_name_;
};

}  // namespace prof::tree
