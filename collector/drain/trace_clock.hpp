#pragma once

#include <cstdint>
#include <deque>

#include "tracer/wire/clock.hpp"

namespace prof::drain {

// The cycle counter where it is invariant and the kernel trusts it, unless PROF_CLOCK=monotonic.
wire::ClockKind best_clock();

// Turns ticks into nanoseconds from the start of the trace. It follows CLOCK_MONOTONIC by a line
// that bends only from now on, so a tick has the same time whenever it is read.
class TraceClock {
 public:
  struct Line {
    std::uint64_t ticks;
    std::int64_t ns;
    std::uint64_t slope;  // nanoseconds per tick, times 2^32

    // For `at` from `ticks` on.
    [[nodiscard]] std::int64_t to_ns(std::uint64_t at) const {
      __extension__ using Wide = unsigned __int128;
      return static_cast<std::int64_t>(static_cast<std::uint64_t>(ns) +
                                       static_cast<std::uint64_t>(Wide{at - ticks} * slope >> 32));
    }
  };

  TraceClock(wire::ClockKind kind, std::uint64_t start_ticks);

  // Call it before converting, and now and then. The first call waits until half a millisecond
  // after the constructor, to measure the rate.
  void calibrate();

  // -1 before the start.
  [[nodiscard]] std::int64_t to_ns(std::uint64_t ticks) const;
  [[nodiscard]] const Line& latest_line() const { return lines_.back(); }
  [[nodiscard]] std::int64_t now() const { return to_ns(wire::read_ticks(kind_)); }

  [[nodiscard]] wire::ClockKind kind() const { return kind_; }
  [[nodiscard]] std::int64_t monotonic_start_ns() const { return monotonic_start_ns_; }

 private:
  struct Reading {
    std::uint64_t ticks;
    std::int64_t monotonic_ns;
  };

  [[nodiscard]] Reading read() const;
  void bend(Reading reading, double rate);

  wire::ClockKind kind_;
  std::uint64_t start_ticks_;
  Reading last_;
  double rate_ = 1;
  std::int64_t interval_ns_;
  std::int64_t monotonic_start_ns_ = 0;
  std::deque<Line> lines_;
};

}  // namespace prof::drain
