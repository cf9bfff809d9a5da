#include "viewer/model/ticks.hpp"

#include <algorithm>

#include "viewer/model/text.hpp"

namespace prof::viewer {
namespace {

constexpr std::int64_t kHour = 3600 * kSecond;

std::int64_t round_step(double at_least) {
  if (at_least > 10.0 * kSecond) {
    for (const std::int64_t seconds : {15, 30, 60, 120, 300, 600, 900, 1800}) {
      if (static_cast<double>(seconds * kSecond) >= at_least) return seconds * kSecond;
    }
  }
  for (std::int64_t power = at_least > 10.0 * kSecond ? kHour : 1;; power *= 10) {
    for (const std::int64_t digit : {1, 2, 5}) {
      if (static_cast<double>(digit * power) >= std::min(at_least, 1e18)) return digit * power;
    }
  }
}

}  // namespace

Ticks ticks_for(const Viewport& viewport, double min_pixels_apart) {
  const TimeRange visible = viewport.visible();
  const std::int64_t start = std::max<std::int64_t>(visible.start_ns, 0);
  const std::int64_t step = round_step(min_pixels_apart * viewport.ns_per_pixel());
  Ticks result;
  if (step < kSecond && (visible.end_ns / step > 100'000 || visible.end_ns > 60 * kSecond)) {
    std::int64_t grain = 1000;
    while (grain < 10 * step && grain < kSecond) grain *= 1000;
    result.base_ns = start / grain * grain;
  }
  for (std::int64_t time = (start + step - 1) / step * step; time < visible.end_ns; time += step) {
    const std::string label = exact_time(time - result.base_ns);
    result.ticks.push_back({time, result.base_ns != 0 ? '+' + label : label});
  }
  return result;
}

}  // namespace prof::viewer
