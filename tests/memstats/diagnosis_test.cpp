#include <gmock/gmock.h>

#include <functional>
#include <numeric>
#include <random>
#include <set>

#include "memstats/diagnosis/growth.hpp"
#include "memstats/diagnosis/simulator.hpp"

namespace prof::test {
namespace {

using memstats::Simulator;

bool grows(std::size_t count, const std::function<std::uint64_t(std::uint64_t)>& level) {
  std::vector<std::uint64_t> levels(count);
  std::vector<std::int64_t> times(count);
  std::iota(times.begin(), times.end(), 0);
  for (std::size_t step = 0; step < count; ++step) levels[step] = level(step);
  return memstats::start_of_growth(levels, times, std::min<std::size_t>(3, count - 1)).has_value();
}

TEST(Growth, IsSeenInEveryShapeOfLeak) {
  EXPECT_TRUE(grows(3, [](auto step) { return 10 + step; }));
  EXPECT_TRUE(grows(64, [](auto step) { return 1'000'000 + step; }));
  EXPECT_TRUE(grows(64, [](auto step) { return step / 15 * 100; })) << "now and then";
  EXPECT_TRUE(grows(64, [](auto step) { return std::max<std::uint64_t>(step, 58); })) << "late";
  EXPECT_TRUE(grows(64, [](auto step) { return std::bit_ceil(step + 2); }))
      << "a vector that doubles";
  EXPECT_TRUE(grows(64, [](auto step) { return step == 0 ? 5000 : step; }))
      << "after a large first step";
}

TEST(Growth, IsNotSeenInSteadyState) {
  EXPECT_FALSE(grows(64, [](auto) { return 1000U; }));
  EXPECT_FALSE(grows(64, [](auto step) { return std::min<std::uint64_t>(step, 2) * 1000; }))
      << "warm-up";
  EXPECT_FALSE(grows(64, [](auto step) { return std::min<std::uint64_t>(step, 50); }))
      << "a cache that fills";
  EXPECT_FALSE(grows(64, [](auto step) { return step % 16; })) << "a buffer that is flushed";
  EXPECT_FALSE(grows(64, [](auto step) { return step >= 63 ? 1000U : 0U; })) << "once, at the end";
}

TEST(Growth, IsToldFromNoise) {
  int false_alarms = 0;
  int found = 0;
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    std::mt19937_64 random(seed);
    false_alarms += grows(64, [&](auto) { return random() % 1000; }) ? 1 : 0;
    false_alarms += grows(20, [&](auto) { return random() % 1000; }) ? 1 : 0;
    found += grows(64, [&](auto step) { return random() % 1000 + 200 * step; }) ? 1 : 0;
  }
  EXPECT_EQ(false_alarms, 0);
  EXPECT_GE(found, 495);
}

TEST(PageMap, AgreesWithCountingEachPage) {
  constexpr std::uint64_t kPage = 16;
  std::mt19937_64 random(7);
  memstats::PageMap pages(kPage);
  std::map<std::uint64_t, int> users;  // of each mapped page
  std::map<std::uint64_t, std::uint64_t> blocks;
  const auto count = [&](std::uint64_t address, std::uint64_t bytes, int change) {
    for (std::uint64_t page = address / kPage; page * kPage < address + bytes; ++page)
      users[page] += change;
  };
  for (int step = 0; step < 20'000; ++step) {
    const std::uint64_t address = random() % 2000;
    const std::uint64_t bytes = 1 + random() % 70;
    const auto after = blocks.lower_bound(address + bytes);
    const std::size_t mapped = users.size();
    if (random() % 50 == 0) {
      ASSERT_EQ(pages.unmap_idle(),
                kPage * std::erase_if(users, [](auto page) { return page.second == 0; }));
    } else if (after == blocks.begin() ||
               std::prev(after)->first + std::prev(after)->second <= address) {
      count(address, blocks[address] = bytes, 1);
      ASSERT_EQ(pages.take(address, bytes), kPage * (users.size() - mapped));
    } else {
      const auto block = blocks.extract(std::prev(after));
      count(block.key(), block.mapped(), -1);
      pages.give_back(block.key(), block.mapped());
    }
  }
}

TEST(Simulator, AnExpandableSegmentUnmapsHolesToMakeRoom) {
  constexpr std::uint64_t kPage = 4096;
  for (const Policy policy : {Policy::BestFit, Policy::Expandable}) {
    Simulator simulator({.policy = policy, .capacity_bytes = 64 * kPage});
    simulator.add_pool(64 * kPage);
    std::vector<Simulator::Block> blocks(64);
    for (Simulator::Block& block : blocks) block = simulator.allocate(0, kPage);
    for (std::size_t index = 0; index < blocks.size(); index += 2) simulator.free(blocks[index]);
    EXPECT_EQ(simulator.allocate(0, 33 * kPage).bytes, 0U);
    EXPECT_EQ(simulator.allocate(0, 32 * kPage).bytes,
              policy == Policy::Expandable ? 32 * kPage : 0);
    EXPECT_EQ(simulator.peak_reserved_bytes(), 64 * kPage);
  }
}

}  // namespace
}  // namespace prof::test
