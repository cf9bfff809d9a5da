#include <gtest/gtest.h>

#include <algorithm>
#include <thread>

#include "collector/drain/trace_clock.hpp"

namespace prof::drain {
namespace {

TEST(Clock, FollowsMonotonicTimeAndNeverChangesThePast) {
  for (const wire::ClockKind kind : {best_clock(), wire::ClockKind::Monotonic}) {
    const std::uint64_t start = wire::read_ticks(kind);
    TraceClock clock(kind, start);
    std::vector<std::pair<std::uint64_t, std::int64_t>> readings;
    for (int round = 0; round < 100; ++round) {
      clock.calibrate();
      const std::int64_t before = wire::monotonic_ns() - clock.monotonic_start_ns();
      const std::uint64_t ticks = wire::read_ticks(kind);
      const std::int64_t after = wire::monotonic_ns() - clock.monotonic_start_ns();
      const std::int64_t ns = readings.emplace_back(ticks, clock.to_ns(ticks)).second;
      EXPECT_GE(ns, before - 100'000);
      EXPECT_LE(ns, after + 100'000);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    for (const auto& [ticks, ns] : readings) EXPECT_EQ(clock.to_ns(ticks), ns);
    EXPECT_TRUE(
        std::ranges::is_sorted(readings, {}, &std::pair<std::uint64_t, std::int64_t>::second));
    EXPECT_EQ(clock.to_ns(start), 0);
    EXPECT_EQ(clock.to_ns(start - 1), -1);
  }
}

}  // namespace
}  // namespace prof::drain
