// Holds the plots of memory, and the life of one block, to a plain reading of the log.
#include <gmock/gmock.h>
#include <prof/memory.hpp>
#include <prof/memory_report.hpp>
#include <prof/navigation.hpp>
#include <prof/prof.hpp>
#include <prof/profiler.hpp>

#include <numeric>
#include <random>

#include "tests/support/spans.hpp"
#include "tests/support/temp_folder.hpp"

namespace prof::test {
namespace {

using testing::ElementsAre;

constexpr AllocatorId kAllocator{1};

class MemoryOverTime : public testing::Test {
 protected:
  // A slot's owner follows from its address.
  Trace record_churn() {
    profiler.start();
    const Allocator pool("pool");
    std::mt19937_64 random(3);
    std::vector<bool> is_live(300);
    for (int step = 0; step < 150'000; ++step) {
      const std::uint64_t slot = random() % is_live.size();
      const Scope scope(kOwners[slot % 3]);
      if (is_live[slot]) pool.freed((slot + 1) << 20);
      if (!is_live[slot]) pool.allocated((slot + 1) << 20, 1 + random() % (9000 >> (slot % 3)));
      is_live[slot].flip();
    }
    return profiler.stop();
  }

  static inline const std::vector<std::string> kOwners{"large", "medium", "small"};
  TempFolder folder;
  Profiler profiler{{.output = folder / "run.profdb"}};
};

std::uint64_t sum_of(const std::vector<std::uint64_t>& bytes) {
  return std::reduce(bytes.begin(), bytes.end());
}

TEST_F(MemoryOverTime, LevelsAreTheHighestOfEachStretchInAllAndByOwner) {
  const Trace trace = record_churn();
  EXPECT_THAT(memory_owners(trace, kAllocator, 2), ElementsAre("large", "medium"));
  for (const std::size_t count : {1U, 3U, 200U}) {
    const std::vector<MemoryLevel> levels = memory_timeline(trace, kAllocator, count);
    const std::vector<OwnedLevel> owned =
        memory_by_owner(trace, kAllocator, {"large", "medium"}, count);
    ASSERT_EQ(owned.size(), count);
    // Each set of totals at which the stretch was at its highest.
    std::vector<std::vector<std::vector<std::uint64_t>>> peaks(1, {{0, 0, 0}});
    std::vector<std::uint64_t> held(3);
    const auto pass = [&](std::int64_t time) {
      while (peaks.size() < count && levels[peaks.size()].start_ns <= time) peaks.push_back({held});
    };
    trace.for_each_memory_event({}, [&](const MemoryEvent& event) {
      pass(event.time_ns);
      held[((event.address >> 20) - 1) % 3] += static_cast<std::uint64_t>(event.change_bytes());
      if (sum_of(held) > sum_of(peaks.back()[0])) peaks.back().clear();
      if (peaks.back().empty() || sum_of(held) == sum_of(peaks.back()[0]))
        peaks.back().push_back(held);
    });
    pass(INT64_MAX);
    const std::vector<MemoryLevel> rough = memory_timeline(trace, kAllocator, count, INT64_MAX);
    for (std::size_t index = 0; index < count; ++index) {
      EXPECT_EQ(levels[index].allocated_bytes, sum_of(peaks[index][0]));
      EXPECT_THAT(peaks[index], testing::Contains(owned[index].bytes));
    }
    EXPECT_EQ(std::ranges::max(rough, {}, &MemoryLevel::allocated_bytes).allocated_bytes,
              memory_usage(trace, kAllocator).peak_allocated_bytes);
  }
}

TEST_F(MemoryOverTime, ABlockIsFollowedFromItsSpanToItsFree) {
  const Trace trace = record_churn();
  Query lives(trace,
              "select span, address, bytes, alloc_ns, ifnull(free_ns, -1), scope from allocation");
  for (int row = 0; lives.next(); ++row) {
    if (row % 997 != 0) continue;
    const auto column = [&](std::size_t index) {
      return std::get<std::int64_t>(lives.value(index));
    };
    const auto made = span_details(trace, static_cast<SpanId>(column(0)))
                          .value_or(SpanDetails{})
                          .allocations.items;
    const auto one = std::ranges::find(made, column(1), &SpanAllocation::address);
    ASSERT_NE(one, made.end());
    const BlockLife life =
        memory_block(trace, kAllocator, one->sequence, one->address + one->bytes - 1)
            .value_or(BlockLife{});
    EXPECT_EQ(life.block.bytes, column(2));
    EXPECT_EQ(life.block.alloc_ns, column(3));
    EXPECT_EQ(life.free_ns.value_or(-1), column(4));
    EXPECT_EQ(life.site.scope(), std::get<std::string_view>(lives.value(5)));
    EXPECT_FALSE(memory_block(trace, kAllocator, one->sequence, one->address + one->bytes));
  }
}

TEST_F(MemoryOverTime, BlameFallsOnTheLeakedBlocksAndNotOnTheWeights) {
  profiler.start();
  const Allocator pool("pool");
  pool.reserved(0x1000, 7000);
  std::uint64_t address = 0x1000;
  for (int step = 0; step < 20; ++step) {
    {
      PROF_SCOPE("model");
      const std::uint64_t bytes = step == 0 ? 5000 : 100;
      pool.allocated(std::exchange(address, address + bytes), bytes);
    }
    prof::step();
  }
  pool.out_of_memory(500);
  const Trace trace = profiler.stop();
  const MemoryFailure failure = memory_failures(trace, kAllocator).failures.at(0);
  ASSERT_EQ(failure.verdict, Verdict::Leak);
  const MemoryBlocks report = memory_blocks(
      trace, kAllocator,
      {.sequence = failure.sequence, .largest_first = true, .top = 20, .failure = &failure});
  EXPECT_EQ(std::ranges::count_if(report.blocks, &TracedBlock::is_blamed), 19);
  EXPECT_EQ(report.blocks.back().bytes, 5000U);
  EXPECT_FALSE(report.blocks.back().is_blamed);
}

}  // namespace
}  // namespace prof::test
