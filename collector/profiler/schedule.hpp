#pragma once

#include <prof/profiler.hpp>

namespace prof::profiler {

enum class Phase : std::uint8_t { Closed, WarmUp, Record };

struct Place {
  Phase phase = Phase::Closed;
  std::uint64_t round = 0;

  bool operator==(const Place&) const = default;
};

// Of the step with this number, counted from 0.
inline Place place_of(const Schedule& schedule, std::uint64_t step) {
  if (step < schedule.skip) return {};
  const std::uint64_t length = schedule.closed + schedule.warm_up + schedule.record;
  const std::uint64_t round = (step - schedule.skip) / length;
  const std::uint64_t within = (step - schedule.skip) % length;
  if (within < schedule.closed || (schedule.repeat != 0 && round >= schedule.repeat)) return {};
  return {.phase = within < schedule.closed + schedule.warm_up ? Phase::WarmUp : Phase::Record,
          .round = round};
}

}  // namespace prof::profiler
