// With no recording under way.
#include <gmock/gmock.h>
#include <prof/memory_resource.hpp>

#include <barrier>
#include <thread>

#include "tests/support/plain_memory.hpp"

extern "C" std::uint64_t use_an_allocator_from_c(prof_memory_stats* stats);

namespace prof::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

std::vector<std::uint64_t> addresses(const std::vector<Block>& blocks) {
  std::vector<std::uint64_t> all(blocks.size());
  std::ranges::transform(blocks, all.begin(), &Block::address);
  return all;
}

// small: [1000 used 100] [1100 free 300] [1400 movable 100] [1500 free 500]
// large: [2000 used 50] [2050 free 1950], and [8000 free 1000]
Allocator example(const AllocatorOptions& options = {}) {
  Allocator pool("example", {}, options);
  pool.reserved(1000, 1000, {.name = "small"});
  pool.reserved(2000, 2000, {.name = "large", .stream = 7});
  pool.reserved(8000, 1000, {.name = "large"});
  pool.allocated(1000, 100, {.requested_bytes = 97, .tag = "weights"});
  pool.allocated(1400, 100, {.mobility = Mobility::Movable});
  pool.allocated(2000, 50);
  return pool;
}

TEST(Allocator, AgreesWithAPlainModel) {
  std::mt19937_64 random(3);
  const Allocator pool("pool");
  PlainMemory plain;
  std::uint64_t peak = 0;
  std::uint64_t peak_reserved = 0;
  for (int step = 1; step <= 20'000; ++step) {
    plain.take_random_step(random, "", pool);
    const MemoryStats stats = pool.stats();
    ASSERT_EQ(stats.allocated_bytes, plain.allocated());
    ASSERT_EQ(stats.reserved_bytes, plain.reserved());
    ASSERT_EQ(stats.peak_allocated_bytes, peak = std::max(peak, plain.allocated()));
    ASSERT_EQ(stats.peak_reserved_bytes, peak_reserved = std::max(peak_reserved, plain.reserved()));
    if (step % 100 != 0) continue;
    std::vector<PlainPiece> pieces;
    for (const Block& block : pool.blocks())
      pieces.push_back({block.address, block.bytes, block.is_free});
    ASSERT_EQ(pieces, plain.pieces());
    ASSERT_EQ(pool.largest_free_bytes(), plain.largest_free());
    ASSERT_EQ(stats.bad_calls, 0U);
    pool.reset_peak();
    peak = plain.allocated();
    peak_reserved = plain.reserved();
  }
}

TEST(Allocator, PeaksAreExactWhileThreadsTakeItOverAndShareIt) {
  constexpr std::uint64_t kThreads = 4;
  constexpr std::uint64_t kBlocks = 3000;
  for (int round = 0; round < 20; ++round) {
    const Allocator pool("pool", "threads:0");
    reset_peak("threads:0");
    std::barrier all_allocated(kThreads);
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (std::uint64_t thread = 0; thread < kThreads; ++thread) {
      threads.emplace_back([&, thread] {
        for (std::uint64_t block = 0; block < kBlocks; ++block)
          pool.allocated((block * kThreads + thread) * 16, 16);
        EXPECT_GE(pool.blocks().size(), kBlocks);
        all_allocated.arrive_and_wait();
        for (std::uint64_t block = 0; block < kBlocks; ++block)
          pool.freed((thread * kBlocks + block) * 16);
      });
    }
    threads.clear();
    constexpr std::uint64_t kAll = kThreads * kBlocks;
    ASSERT_THAT(pool.stats(), FieldsAre(0, kAll * 16, 0, kAll * 16, kAll, kAll, 0, 0, 0));
    ASSERT_EQ(memory_stats("threads:0").peak_allocated_bytes, kAll * 16);
  }
}

TEST(Allocator, APlaceAddsUpItsAllocators) {
  EXPECT_THROW(memory_stats("place:0"), std::invalid_argument);
  const Allocator first("first", "place:0");
  {
    const Allocator second("second", "PLACE:0");
    first.allocated(64, 100);
    second.allocated(640, 50);
    first.freed(64);
    second.allocated(6400, 70);
  }
  first.allocated(64, 10);
  EXPECT_THAT(memory_stats("place:0"), FieldsAre(10, 150, 10, 150, 4, 1, 0, 0, 0));
  reset_peak("place:0");
  EXPECT_EQ(memory_stats("place:0").peak_allocated_bytes, 10U);
  EXPECT_EQ(first.stats().peak_allocated_bytes, 100U);
  EXPECT_THROW(reset_peak(77), std::invalid_argument);
}

TEST(Allocator, AnswersQueriesByPool) {
  const Allocator pool = example();
  EXPECT_THAT(addresses(pool.blocks(BlockFilter::Free)), ElementsAre(1100, 1500, 2050, 8000));
  EXPECT_THAT(addresses(pool.blocks(BlockFilter::Small)), ElementsAre(1000, 1100, 1400, 1500));
  EXPECT_THAT(addresses(pool.blocks(BlockFilter::Large)), ElementsAre(2000, 2050, 8000));
  EXPECT_THAT(addresses(pool.blocks(BlockFilter::All, {.name = "large", .stream = 8})),
              ElementsAre(8000));
  EXPECT_THAT(pool.blocks()[0],
              FieldsAre(1000, 100, false, "small", 1000, 97, 0, "weights", Mobility::Unmarked));
  EXPECT_EQ(pool.largest_free_bytes(3), 1950U + 1000 + 500);
  EXPECT_EQ(pool.largest_free_bytes(1, {.name = "small"}), 500U);
  EXPECT_TRUE(pool.would_fit({300, 950, 1000, 500, 1000}));
  EXPECT_FALSE(pool.would_fit({1001, 1001}));

  const PoolReport small = pool.report().at(1);
  EXPECT_STREQ(small.pool, "small");
  EXPECT_THAT(std::tuple(small.blocks, small.bytes, small.used.bytes, small.free.largest_bytes),
              FieldsAre(4, 1000, 200, 500));
  EXPECT_THAT(std::tuple(small.used.histogram[7], small.free.histogram[9]), FieldsAre(2, 2));
  EXPECT_DOUBLE_EQ(small.fragmentation, 1 - 500.0 / 800);
  EXPECT_THAT(pool.dump(),
              HasSubstr("segment 0x3e8 1000 small\n  0x3e8 100 used weights\n  0x44c 300 free\n"));
}

TEST(Allocator, PredictsActionsAndChangesNothing) {
  const Allocator pool = example({.capacity_bytes = 4500});
  const Pool small{.name = "small"};
  EXPECT_THAT(pool.predict(Action::Compact, 800, small), FieldsAre(300, true));
  EXPECT_THAT(pool.predict(Action::Compact, 801, small), FieldsAre(300, false));
  EXPECT_THAT(pool.predict(Action::ReleaseCache, 1500, small), FieldsAre(1000, true));
  EXPECT_THAT(pool.predict(Action::ReleaseCache, 1501, small), FieldsAre(1000, false));
  pool.mark(2000, Mobility::Movable);
  EXPECT_THAT(pool.predict(Action::Offload, 3500), FieldsAre(150, true));
  pool.mark(2000, Mobility::Exempt);
  pool.mark(2000, Mobility::Movable);
  EXPECT_THAT(pool.predict(Action::Offload, 3500), FieldsAre(100, false));
  EXPECT_THROW((void)pool.predict(Action::CollectShared, 1), std::invalid_argument);
  EXPECT_EQ(pool.blocks().size(), 7U);
}

TEST(Allocator, RetriesWhileTheCallbackFreesSomethingAndKeepsAHistory) {
  Allocator pool = example({.max_retries = 2});
  EXPECT_EQ(pool.act(Action::Offload), 0U);
  pool.set_hook(Action::Offload, [&] {
    pool.freed(1400);
    pool.offloaded(100);
    return 100;
  });
  pool.set_oom_callback([&](std::string_view place, std::uint64_t bytes) {
    EXPECT_EQ(place, "host");
    return pool.act(Action::Offload, bytes);
  });
  EXPECT_TRUE(pool.with_retries(900, [&] { return pool.would_fit({900}, {.name = "small"}); }));
  EXPECT_THAT(
      pool.history(),
      ElementsAre(
          FieldsAre(PROF_ACTION_OFFLOAD, 0, 900, testing::_, 100, 3, 2, 4000, 4000, 3),
          FieldsAre(PROF_ACTION_OOM_CALLBACK, 1, 900, testing::Gt(0), 100, 3, 2, 4000, 4000, 3)));
  EXPECT_EQ(pool.stats().offloaded_bytes, 100U);
  EXPECT_EQ(prof_allocator_make_room(pool.handle(), 900, 3), 0U);
  EXPECT_EQ(pool.history().size(), 2U);

  pool.set_hook(Action::Compact, []() -> std::uint64_t { throw std::runtime_error("busy"); });
  EXPECT_THROW(pool.act(Action::Compact), std::runtime_error);
  pool.set_oom_callback({});
  EXPECT_EQ(prof_allocator_make_room(pool.handle(), 900, 1), 0U);
}

TEST(Allocator, CanListItsBlocksInstead) {
  Allocator pool("listed");
  std::vector<Block> blocks{
      {100, 50, false, "a"}, {150, 50, true, "a"}, {200, 30, true, "b"}, {500, 10, false, "a"}};
  pool.set_lister([&] { return blocks.empty() ? throw std::runtime_error("busy") : blocks; });
  EXPECT_THAT(pool.stats(), FieldsAre(60, 60, 140, 140, 2, 0, 0, 0, 0));
  EXPECT_EQ(pool.largest_free_bytes(), 50U);
  blocks = {{100, 50, false, "a"}, {150, 20, false, "a"}, {170, 200, true, "a"}};
  blocks[0].tag = "named later";
  EXPECT_THAT(pool.stats(), FieldsAre(70, 70, 270, 270, 3, 1, 0, 0, 0));
  EXPECT_EQ(pool.blocks().at(0).tag, "named later");
  blocks.clear();
  EXPECT_THROW(pool.refresh(), std::runtime_error);
  pool.set_lister({});
  EXPECT_EQ(pool.stats().allocated_bytes, 70U);
}

TEST(Allocator, CountsBadCallsAndStaysRight) {
  const Allocator pool("pool");
  pool.freed(nullptr);
  pool.allocated(nullptr, 0);
  pool.allocated(64, 100, {.tag = std::string(110, 'x') + "é"});
  EXPECT_EQ(pool.blocks().at(0).tag, std::string(110, 'x'));
  pool.allocated(64, 30);
  EXPECT_EQ(pool.blocks().at(0).tag, "");
  pool.freed(128);
  pool.released(128);
  EXPECT_THAT(pool.stats(), FieldsAre(30, 100, 30, 100, 2, 1, 0, 3, 0));
  pool.allocated(0, 8);
  pool.freed_all();
  EXPECT_THAT(pool.stats(), FieldsAre(0, 100, 0, 100, 3, 3, 0, 3, 0));
}

TEST(Allocator, IsTheSameInC) {
  MemoryStats stats{};
  EXPECT_EQ(use_an_allocator_from_c(&stats), 900U);
  EXPECT_THAT(stats, FieldsAre(100, 400, 1000, 1000, 2, 1, 0, 0, 0));
}

TEST(ReportingResource, ShowsThePoolBetweenItsTwoRoles) {
  const Allocator stats("pmr");
  {
    ReportingResource below(stats, ReportAs::Segments);
    std::pmr::unsynchronized_pool_resource pool(&below);
    ReportingResource above(stats, ReportAs::Blocks, &pool);
    const std::pmr::vector<std::int32_t> numbers(25, &above);
    const std::vector<Block> used = stats.blocks(BlockFilter::Used);
    ASSERT_THAT(addresses(used), ElementsAre(Address(numbers.data()).number()));
    EXPECT_EQ(used[0].bytes, 100U);
    EXPECT_NE(used[0].segment, 0U);
    EXPECT_GT(stats.largest_free_bytes(), 100U);
  }
  EXPECT_THAT(stats.blocks(), testing::IsEmpty());
}

}  // namespace
}  // namespace prof::test
