// The scopes and steps that a snapshot's history shows.
#pragma once

#include <vector>

#include "collector/import/timeline.hpp"
#include "collector/import/torch/snapshot.hpp"

namespace prof::import::torch {

// Its annotations, without those that ended before its first entry. An entry must exist.
void add_annotations(const DeviceSnapshot& device, Timeline::TrackRef track, Timeline& timeline);

// A step ends where the first optimizer's does. Returns the end of the first, if there is one.
std::optional<std::int64_t> add_steps(const DeviceSnapshot& device, ProcessId process,
                                      Timeline& timeline, tree::TraceBuilder& builder);

// A span for each run of requests from one pass, so that its activations or its gradients are not
// taken for a leak.
void add_passes(const DeviceSnapshot& device, Timeline::TrackRef track, Timeline& timeline,
                tree::TraceBuilder& builder);
store::NameId name_of(Pass pass, tree::TraceBuilder& builder);

constexpr std::int64_t to_ns(std::int64_t time_us) { return time_us * 1000; }

}  // namespace prof::import::torch
