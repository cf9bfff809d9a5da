// Totals by call path, as stored or else from the spans, and the device time that follows from
// them.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <prof/trace.hpp>

#include <cstdint>
#include <vector>

#include "collector/store/paths.hpp"

namespace prof::analysis {

enum class Paths : std::uint8_t { All, ToDevices };

// With ToDevices, only the totals of device work can be relied on.
store::PathTotals path_totals(const Trace& trace, Paths wanted, const Progress& progress);

// Whether no ancestor of each path has a name with the same key.
std::vector<bool> outermost_paths(
    const store::PathTotals& paths,
    const std::function<std::uint32_t(store::NameId)>& key_of = store::number<store::NameId>);

// Of the device work on each path and under it.
std::vector<std::int64_t> device_time_by_path(const store::PathTotals& paths);
// A recursive name counts once.
absl::flat_hash_map<store::NameId, std::int64_t> device_time_by_name(const Trace& trace,
                                                                     const Progress& progress);

}  // namespace prof::analysis
