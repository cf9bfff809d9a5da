// The `kind` of a MemoryIncident. An action of the owner has its own name as its kind.
#pragma once

#include <string_view>

namespace prof::incident {

constexpr std::string_view kOutOfMemory = "out_of_memory";
constexpr std::string_view kDoubleFree = "double_free";
constexpr std::string_view kUnknownFree = "unknown_free";
constexpr std::string_view kDoubleAllocation = "double_allocation";
constexpr std::string_view kOverlap = "overlap";
constexpr std::string_view kUnknownRelease = "unknown_release";
constexpr std::string_view kReleaseInUse = "release_in_use";

// Empty for what is not an anomaly.
constexpr std::string_view explain_anomaly(std::string_view kind) {
  if (kind == kDoubleFree) return "freed twice";
  if (kind == kUnknownFree) return "freed, but not allocated";
  if (kind == kDoubleAllocation) return "allocated while live";
  if (kind == kOverlap) return "overlaps another";
  if (kind == kUnknownRelease) return "released, but not reserved";
  if (kind == kReleaseInUse) return "released with a live block";
  return {};
}

}  // namespace prof::incident
