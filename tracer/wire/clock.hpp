// The clock that the recorder stamps records with, and that the collector reads beside it.
#pragma once

#include <prof/detail/abi.h>

#include <cstdint>
#include <ctime>

namespace prof::wire {

enum class ClockKind : std::uint8_t { Cycles, Monotonic };

inline std::int64_t read_ns(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

inline std::int64_t monotonic_ns() { return read_ns(CLOCK_MONOTONIC); }

inline std::uint64_t read_ticks(ClockKind kind) {
  return kind == ClockKind::Cycles ? prof_detail_cycles()
                                   : static_cast<std::uint64_t>(monotonic_ns());
}

}  // namespace prof::wire
