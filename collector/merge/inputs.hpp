// What is known of each input before any is copied: whose it is, and where on the timeline it goes.
#pragma once

#include <prof/trace.hpp>

#include <map>

#include "collector/merge/merge.hpp"
#include "collector/store/clock_map.hpp"

namespace prof::merge {

struct Input {
  Placement placement;
  std::map<std::string, std::string> properties{};
  std::vector<std::string> warnings{};
  TimeRange extent{};
  std::int64_t bytes = 0;
  std::int64_t samples = 0;
  // What its producer's clock read at its time 0.
  std::optional<std::int64_t> origin_ns{};
  // When its host started. Only a recording says.
  std::optional<std::int64_t> boot_unix_ns{};
  // To the merged trace's time.
  store::ClockMap clock{};
  std::optional<Trace> kept_open{};

  [[nodiscard]] Trace open(const Progress& progress) const {
    return kept_open ? *kept_open : Trace::open(placement.file, progress);
  }
  [[nodiscard]] std::optional<std::int64_t> number(const std::string& property) const;
  [[nodiscard]] bool has_wall_clock() const;
};

// In order of rank. Only some files stay open, so there can be thousands.
std::vector<Input> place_inputs(std::span<const std::filesystem::path> files,
                                const Progress& progress);

}  // namespace prof::merge
