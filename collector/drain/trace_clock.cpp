#include "collector/drain/trace_clock.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <ranges>
#include <string_view>
#include <thread>

#include "collector/base/system.hpp"

namespace prof::drain {
namespace {

constexpr std::int64_t kFirstIntervalNs = 500'000;
constexpr std::int64_t kLongestIntervalNs = 1'000'000'000;
constexpr std::size_t kLinesKept = 256;
constexpr double kMaxCorrection = 500e-6;
// NTP slews by far less. A larger change means that the machine slept.
constexpr double kMaxRateChange = 0.2;

std::uint64_t slope_of(double rate) {
  return static_cast<std::uint64_t>(std::llround(rate * 0x1p32));
}

bool has_invariant_cycles() {
#if defined(__x86_64__)
  // The kernel withdraws the counter when cores disagree about it.
  if (const auto sources =
          read_file("/sys/devices/system/clocksource/clocksource0/available_clocksource")) {
    if (!sources->contains("tsc ")) return false;
    if (sources->starts_with("tsc ")) return true;
  }
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid(0x80000007, &unused, &unused, &unused, &features) != 0 &&
         (features & 0x100) != 0;
#else
  return true;  // AArch64 defines its counter to be.
#endif
}

}  // namespace

wire::ClockKind best_clock() {
  const char* wish = std::getenv("PROF_CLOCK");
  const bool monotonic =
      (wish != nullptr && std::string_view(wish) == "monotonic") || !has_invariant_cycles();
  return monotonic ? wire::ClockKind::Monotonic : wire::ClockKind::Cycles;
}

TraceClock::TraceClock(wire::ClockKind kind, std::uint64_t start_ticks)
    : kind_(kind), start_ticks_(start_ticks), last_(read()), interval_ns_(kFirstIntervalNs) {
  if (kind == wire::ClockKind::Monotonic) {
    lines_.push_back({.ticks = start_ticks, .ns = 0, .slope = slope_of(1)});
    monotonic_start_ns_ = static_cast<std::int64_t>(start_ticks);
  }
}

// The narrowest of a few tries is the one that no interrupt came into.
TraceClock::Reading TraceClock::read() const {
  Reading best{};
  std::uint64_t narrowest = UINT64_MAX;
  for (int attempt = 0; attempt < 5; ++attempt) {
    const std::uint64_t before = wire::read_ticks(kind_);
    const std::int64_t monotonic_ns = wire::monotonic_ns();
    const std::uint64_t width = wire::read_ticks(kind_) - before;
    if (width > narrowest) continue;
    narrowest = width;
    best = {.ticks = before + width / 2, .monotonic_ns = monotonic_ns};
  }
  return best;
}

void TraceClock::calibrate() {
  if (kind_ == wire::ClockKind::Monotonic) return;
  if (const std::int64_t early_ns = last_.monotonic_ns + interval_ns_ - wire::monotonic_ns();
      early_ns > 0) {
    if (!lines_.empty()) return;
    std::this_thread::sleep_for(std::chrono::nanoseconds(early_ns));
  }
  const Reading reading = read();
  const double rate = static_cast<double>(reading.monotonic_ns - last_.monotonic_ns) /
                      static_cast<double>(static_cast<std::int64_t>(reading.ticks - last_.ticks));
  interval_ns_ = std::min(4 * interval_ns_, kLongestIntervalNs);
  if (lines_.empty()) {
    rate_ = rate;
    lines_.push_back({.ticks = start_ticks_, .ns = 0, .slope = slope_of(rate)});
    monotonic_start_ns_ = reading.monotonic_ns - to_ns(reading.ticks);
  } else {
    bend(reading, rate);
  }
  last_ = reading;
}

void TraceClock::bend(Reading reading, double rate) {
  const std::int64_t wanted_ns = reading.monotonic_ns - monotonic_start_ns_;
  std::int64_t ns = 0;
  double correction = 0;
  if (reading.ticks <= last_.ticks) {  // The counter was reset.
    ns = std::max(wanted_ns, latest_line().ns);
    lines_.clear();
  } else if (ns = to_ns(reading.ticks); std::abs(rate / rate_ - 1) > kMaxRateChange) {
    monotonic_start_ns_ = reading.monotonic_ns - ns;
  } else {
    rate_ = rate;
    correction = std::clamp(static_cast<double>(wanted_ns - ns) / static_cast<double>(interval_ns_),
                            -kMaxCorrection, kMaxCorrection);
  }
  lines_.push_back({.ticks = reading.ticks, .ns = ns, .slope = slope_of(rate_ * (1 + correction))});
  if (lines_.size() > kLinesKept) lines_.pop_front();
}

std::int64_t TraceClock::to_ns(std::uint64_t ticks) const {
  for (const Line& line : std::views::reverse(lines_)) {
    if (ticks >= line.ticks) return line.to_ns(ticks);
  }
  // A thread that was stopped between reading the clock and writing can be older than every line.
  return ticks < start_ticks_ ? -1 : lines_.front().ns;
}

}  // namespace prof::drain
