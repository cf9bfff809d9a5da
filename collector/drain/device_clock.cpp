#include "collector/drain/device_clock.hpp"

#include <algorithm>
#include <cmath>

namespace prof::drain {
namespace {

constexpr std::size_t kReadingsKept = 16384;
// No clock drifts this much. Somebody has set it.
constexpr double kMaxDrift = 0.05;

}  // namespace

void DeviceClock::add(std::uint64_t device_ns, std::uint64_t monotonic_ns) {
  while (!readings_.empty() && readings_.back().device_ns >= device_ns) readings_.pop_back();
  const std::uint64_t offset_ns = monotonic_ns - device_ns;
  if (!readings_.empty()) {
    Reading& last = readings_.back();
    const double drift =
        static_cast<double>(static_cast<std::int64_t>(offset_ns - last.offset_ns)) /
        static_cast<double>(device_ns - last.device_ns);
    last.drift = std::abs(drift) <= kMaxDrift ? drift : 0;
  }
  readings_.push_back({.device_ns = device_ns, .offset_ns = offset_ns});
  if (readings_.size() > kReadingsKept) readings_.pop_front();
}

DeviceClock::Interval DeviceClock::map(std::uint64_t start_ns, std::int64_t duration_ns) const {
  if (readings_.empty())
    return {.start = static_cast<std::int64_t>(start_ns), .duration = duration_ns};
  const auto after = std::ranges::upper_bound(readings_, start_ns, {}, &Reading::device_ns);
  if (after == readings_.begin())
    return {.start = static_cast<std::int64_t>(start_ns + after->offset_ns),
            .duration = duration_ns};

  // The end is rounded as a start would be, so work that does not overlap still does not.
  const Reading& reading = after[-1];
  const auto drifted = [&](std::uint64_t ns) {
    return std::llround(static_cast<double>(ns - reading.device_ns) * reading.drift);
  };
  const std::int64_t at_start = drifted(start_ns);
  return {.start = static_cast<std::int64_t>(start_ns + reading.offset_ns +
                                             static_cast<std::uint64_t>(at_start)),
          .duration =
              duration_ns + drifted(start_ns + static_cast<std::uint64_t>(duration_ns)) - at_start};
}

}  // namespace prof::drain
