// What a snapshot and `prof mem --json` say alike.
#pragma once

#include <prof/memory_types.h>
#include <nlohmann/json.hpp>

#include <cstdint>
#include <span>
#include <stdexcept>

namespace prof::memstats {

// The first key of a snapshot, with its version as the value.
constexpr const char* kSnapshotKey = "prof_oom_snapshot";
constexpr int kSnapshotVersion = 1;

inline nlohmann::ordered_json to_json(const prof_block_tally& tally) {
  nlohmann::ordered_json histogram = nlohmann::ordered_json::array();
  for (std::size_t bucket = 0; bucket < std::size(tally.histogram); ++bucket) {
    if (tally.histogram[bucket] == 0) continue;
    histogram.push_back(
        {{"up_to_bytes", std::uint64_t{1} << bucket}, {"count", tally.histogram[bucket]}});
  }
  return {{"count", tally.count},
          {"bytes", tally.bytes},
          {"largest_bytes", tally.largest_bytes},
          {"histogram", histogram}};
}

inline nlohmann::ordered_json to_json(std::span<const prof_pool_report> reports) {
  nlohmann::ordered_json pools = nlohmann::ordered_json::array();
  for (const prof_pool_report& report : reports) {
    pools.push_back({{"name", report.pool},
                     {"segments", report.segments},
                     {"blocks", report.blocks},
                     {"bytes", report.bytes},
                     {"fragmentation", report.fragmentation},
                     {"used", to_json(report.used)},
                     {"free", to_json(report.free)}});
  }
  return pools;
}

inline nlohmann::ordered_json to_json(const prof_action_record& record) {
  return {{"action", prof_action_name(record.action)},
          {"attempt", record.attempt},
          {"requested_bytes", record.requested_bytes},
          {"duration_ns", record.duration_ns},
          {"gained_bytes", record.gained_bytes},
          {"blocks_before", record.blocks_before},
          {"blocks_after", record.blocks_after},
          {"reserved_bytes_before", record.reserved_bytes_before},
          {"reserved_bytes_after", record.reserved_bytes_after},
          {"allocations", record.allocations}};
}

inline prof_action_record action_from_json(const nlohmann::ordered_json& json) {
  unsigned action = 0;
  while (prof_action_name(action) != nullptr && json.at("action") != prof_action_name(action))
    ++action;
  if (prof_action_name(action) == nullptr) throw std::invalid_argument("it has an unknown action");
  return {.action = static_cast<prof_action>(action),
          .attempt = json.at("attempt"),
          .requested_bytes = json.at("requested_bytes"),
          .duration_ns = json.at("duration_ns"),
          .gained_bytes = json.at("gained_bytes"),
          .blocks_before = json.at("blocks_before"),
          .blocks_after = json.at("blocks_after"),
          .reserved_bytes_before = json.at("reserved_bytes_before"),
          .reserved_bytes_after = json.at("reserved_bytes_after"),
          .allocations = json.at("allocations")};
}

}  // namespace prof::memstats
