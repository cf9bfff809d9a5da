#pragma once

#include <cstdint>
#include <deque>

namespace prof::drain {

// Maps a device's times to CLOCK_MONOTONIC, from readings of both clocks. Between two readings it
// follows the drift, and outside them it keeps the nearest offset.
class DeviceClock {
 public:
  struct Interval {
    std::int64_t start;
    std::int64_t duration;
  };

  void add(std::uint64_t device_ns, std::uint64_t monotonic_ns);
  // With no readings, the two clocks are taken to be the same.
  [[nodiscard]] Interval map(std::uint64_t start_ns, std::int64_t duration_ns) const;

 private:
  struct Reading {
    std::uint64_t device_ns;
    std::uint64_t offset_ns;  // wraps
    double drift = 0;         // until the next reading
  };

  std::deque<Reading> readings_;
};

}  // namespace prof::drain
