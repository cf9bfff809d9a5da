// From the hooks, through a Profiler and the file, to the reports.
#include <gmock/gmock.h>
#include <prof/export.hpp>
#include <prof/memory.hpp>
#include <prof/memory_report.hpp>
#include <prof/prof.hpp>
#include <prof/profiler.hpp>

#include <mutex>
#include <thread>

#include "tests/support/plain_memory.hpp"
#include "tests/support/spans.hpp"
#include "tests/support/temp_folder.hpp"

namespace prof::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

constexpr AllocatorId kFirst{1};

class Recorded : public testing::Test {
 protected:
  TempFolder folder;
  Profiler profiler{{.output = folder / "run.profdb"}};
};

std::vector<PlainPiece> pieces_of(const MemoryBlocks& report) {
  std::vector<PlainPiece> pieces;
  pieces.reserve(report.blocks.size());
  for (const TracedBlock& block : report.blocks)
    pieces.push_back({block.address, block.bytes, block.is_free});
  return pieces;
}

template <class Use>
std::map<std::string, std::uint64_t> by_scope(const std::vector<Use>& sites) {
  std::map<std::string, std::uint64_t> sums;
  for (const SiteUse& use : sites) sums[use.site.scope()] += use.bytes;
  return sums;
}

// Threads take turns with one allocator, and so free each other's blocks. Each failure marks a
// moment at which the plain model is kept.
struct RandomRun {
  explicit RandomRun(const Allocator& pool) {
    std::mutex mutex;
    std::mt19937_64 random(11);
    std::vector<std::jthread> threads;
    threads.reserve(3);
    for (int thread = 0; thread < 3; ++thread) {
      threads.emplace_back([&, name = "thread " + std::to_string(thread)] {
        const Scope scope(name);
        for (int step = 1; step <= 120'000; ++step) {
          const std::scoped_lock lock(mutex);
          plain.take_random_step(random, name, pool);
          if (plain.allocated() > at_peak.allocated()) at_peak = plain;
          if (step % 10'000 != 0) continue;
          pool.out_of_memory(plain.largest_free() + 1);
          moments.push_back(plain);
        }
      });
    }
  }

  PlainMemory plain;
  PlainMemory at_peak;
  std::vector<PlainMemory> moments;
};

TEST_F(Recorded, BlocksPeaksAndBlameAgreeWithAPlainModelAcrossThreads) {
  profiler.start();
  const Allocator pool("pool");
  const RandomRun run(pool);
  const Trace trace = profiler.stop();
  trace.check();
  ASSERT_GT(trace.allocators().at(0).events, 150'000) << "too few for two checkpoints";
  EXPECT_THAT(trace.info().warnings, testing::IsEmpty());

  const MemoryStats live = pool.stats();
  const MemoryUsage usage = memory_usage(trace, kFirst);
  EXPECT_THAT(
      std::tuple(usage.allocations, usage.frees, usage.peak_allocated_bytes,
                 usage.peak_reserved_bytes),
      FieldsAre(live.allocations, live.frees, run.at_peak.allocated(), live.peak_reserved_bytes));
  EXPECT_EQ(usage.largest_free_bytes, run.plain.largest_free());
  EXPECT_EQ(by_scope(memory_peak(trace, kFirst).sites), run.at_peak.by_scope());
  EXPECT_EQ(by_scope(memory_leaks(trace, kFirst).sites), run.plain.by_scope());

  const std::vector<MemoryFailure> failures = memory_failures(trace, kFirst).failures;
  ASSERT_EQ(failures.size(), run.moments.size());
  for (std::size_t index = 0; index < failures.size(); ++index) {
    PlainMemory plain = run.moments[index];
    const MemoryFailure& failure = failures[index];
    ASSERT_EQ(pieces_of(memory_blocks(trace, kFirst, {.sequence = failure.sequence})),
              plain.pieces());
    ASSERT_EQ(failure.verdict, Verdict::Fragmentation);
    for (const Blamed& blamed : failure.blamed) {
      for (const std::uint64_t address : blamed.addresses)
        ASSERT_EQ(plain.blocks.extract(address).mapped().scope, blamed.site.scope());
    }
    std::uint64_t releasable = 0;
    for (const auto& [base, bytes] : plain.segments)
      releasable += plain.is_free(base, bytes) ? bytes : 0;
    ASSERT_GE(std::max(plain.largest_free(), releasable), failure.requested_bytes);
  }

  EXPECT_THAT(rows_of(trace,
                      "select count(*), count(free_ns), count(s.id) from allocation a"
                      " left join span s on s.id = a.span and s.name = a.scope"),
              ElementsAre(std::to_string(live.allocations) + '|' + std::to_string(live.frees) +
                          '|' + std::to_string(live.allocations)));
  EXPECT_THAT(rows_of(trace, "select sum(bytes) from segment where free_ns is null"),
              ElementsAre(std::to_string(run.plain.reserved())));
}

TEST_F(Recorded, AWindowAndItsCutAgreeWithTheLog) {
  profiler.start();
  const Allocator pool("pool");
  const RandomRun run(pool);
  const Trace trace = profiler.stop();
  std::vector<MemoryEvent> events;
  trace.for_each_memory_event({}, [&](const MemoryEvent& event) { events.push_back(event); });

  std::mt19937_64 random(5);
  for (int round = 0; round < 8; ++round) {
    const std::size_t first = 1 + random() % (events.size() / 2);
    const TimeRange range{events[first].time_ns,
                          events[first + random() % (round < 4 ? 3000 : first)].time_ns + 1};
    std::uint64_t peak = 0;
    std::uint64_t allocations = 0;
    for (const MemoryEvent& event : events) {
      if (event.time_ns >= range.end_ns) break;
      peak = std::max(event.time_ns < range.start_ns ? 0 : peak, event.allocated_bytes);
      allocations +=
          event.time_ns >= range.start_ns && event.type == MemoryEventType::Allocate ? 1 : 0;
    }
    const Trace window = trace.window(range);
    export_trace(window, folder / "cut.profdb", {.replace = true});
    const Trace cut = Trace::open(folder / "cut.profdb");
    for (const Trace& one : {window, cut}) {
      const MemoryUsage usage = memory_usage(one, kFirst);
      ASSERT_THAT(std::tuple(usage.peak_allocated_bytes, usage.allocations),
                  FieldsAre(peak, allocations));
    }
    ASSERT_EQ(pieces_of(memory_blocks(cut, kFirst)), pieces_of(memory_blocks(window, kFirst)));
    ASSERT_EQ(by_scope(memory_peak(cut, kFirst).sites),
              by_scope(memory_peak(window, kFirst).sites));
    ASSERT_EQ(memory_failures(cut, kFirst).count, memory_failures(window, kFirst).count);

    // `+ 0` keeps a condition from the index.
    const std::string between =
        " between " + std::to_string(range.start_ns) + " and " + std::to_string(range.end_ns);
    for (const std::string table : {"allocation", "segment"}) {
      const std::string select = "select count(*), sum(bytes), sum(free_ns) from " + table;
      ASSERT_EQ(
          rows_of(trace, (select + " where alloc_ns").append(between).append(" or alloc_ns < 1e6")),
          rows_of(
              trace,
              (select + " where alloc_ns + 0").append(between).append(" or alloc_ns + 0 < 1e6")));
    }
  }
}

TEST_F(Recorded, ThreadsThatDoNotTakeTurnsLoseNothing) {
  constexpr std::uint64_t kPairs = 150'000;
  const Allocator pool("pool");
  std::atomic<bool> has_started = false;
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (std::uint64_t thread = 0; thread < 3; ++thread) {
    threads.emplace_back([&, base = thread << 32] {
      // They are in the middle of it when the recording starts.
      for (std::uint64_t next = 0, left = kPairs; left > 0; left -= has_started ? 1U : 0U, ++next) {
        pool.allocated(base + next % 20'000 * 64, 1 + next % 64);
        if (next >= 10'000) pool.freed(base + (next - 10'000) % 20'000 * 64);
      }
    });
  }
  profiler.start();
  has_started = true;
  threads.clear();
  const Trace trace = profiler.stop();
  EXPECT_EQ(trace.allocators().at(0).anomalies, 0);
  EXPECT_GE(memory_usage(trace, kFirst).allocations, 3 * (kPairs - 1));
  std::vector<PlainPiece> live;
  for (const Block& block : pool.blocks())
    live.push_back({block.address, block.bytes, block.is_free});
  EXPECT_EQ(pieces_of(memory_blocks(trace, kFirst)), live);
}

TEST_F(Recorded, EachRecordingBeginsFromTheBlocksThatAreLive) {
  const Allocator pool("pool", "cuda:1");
  pool.reserved(4096, 4096, {.name = "large", .stream = 7});
  pool.allocated(4096, 100, {.requested_bytes = 90, .tag = "weights"});
  profiler.start();
  constexpr const char* kBlocks =
      "select device, address, bytes, requested_bytes, scope, tag, free_ns is null from allocation "
      "order by 2";
  EXPECT_THAT(rows_of(profiler.stop(), kBlocks),
              ElementsAre("1|4096|100|90|(before the recording)|weights|1"));

  pool.allocated(5000, 10);
  profiler.start();
  {
    PROF_SCOPE("later");
    pool.freed(4096);
    pool.allocated(6000, 20);
    pool.tag(6000, "layer.12.fp16");
  }
  const Trace trace = profiler.stop();
  EXPECT_THAT(rows_of(trace, kBlocks), ElementsAre("1|4096|100|90|(before the recording)|weights|0",
                                                   "1|5000|10|10|(before the recording)||1",
                                                   "1|6000|20|20|later|layer.12.fp16|1"));
  EXPECT_THAT(rows_of(trace, "select pool, stream, bytes from segment"),
              ElementsAre("large|7|4096"));
  EXPECT_EQ(memory_usage(trace, kFirst).allocations, 1U);
  EXPECT_EQ(memory_leaks(trace, kFirst).sites.at(0).site.label(), "later [layer.#.fp16]");
  EXPECT_THAT(
      rows_of(trace,
              "select type, change_bytes, allocated_bytes, peak_allocated_bytes from memory_event"
              " where span = (select id from span where name = 'later')"),
      ElementsAre("free|-100|10|110", "allocate|20|30|110"));
}

TEST_F(Recorded, AnomaliesAreListedWithTheirPlaceAndRecordingGoesOn) {
  profiler.start();
  const Allocator pool("pool");
  const auto in = [](const char* name, auto call) {
    const Scope scope(name);
    call();
  };
  pool.reserved(1000, 1000);
  in("make", [&] { pool.allocated(1000, 100); });
  in("inside", [&] { pool.allocated(1099, 10); });
  in("again", [&] { pool.allocated(1000, 50); });
  in("first free", [&] { pool.freed(1099); });
  in("second free", [&] { pool.freed(1099); });
  in("stray", [&] { pool.freed(1500); });
  in("early", [&] { pool.released(1000); });
  in("twice", [&] { pool.released(1000); });
  in("after", [&] { pool.allocated(5000, 7); });
  const Trace trace = profiler.stop();
  EXPECT_THAT(rows_of(trace,
                      "select i.kind, address, s.name, json_extract(i.args, '$.other_scope')"
                      " from memory_incident i join span s on s.id = i.span order by time_ns"),
              ElementsAre("overlap|1099|inside|make", "double_allocation|1000|again|make",
                          "double_free|1099|second free|first free", "unknown_free|1500|stray|",
                          "release_in_use|1000|early|again", "unknown_release|1000|twice|"));
  EXPECT_THAT(trace.info().warnings, ElementsAre(HasSubstr("pool had 6 anomalies")));
  EXPECT_EQ(memory_usage(trace, kFirst).allocated_bytes, pool.stats().allocated_bytes);
  export_trace(trace, folder / "copy.profdb");
  EXPECT_EQ(rows_of(Trace::open(folder / "copy.profdb"), "select kind, scope from memory_incident"),
            rows_of(trace, "select kind, scope from memory_incident"));
}

// Allocates upwards from an arena of a million bytes.
struct Job {
  Job() { pool.reserved(next, 1'000'000); }
  std::uint64_t keep(const char* scope, std::uint64_t bytes) {
    const Scope in(scope);
    pool.allocated(next, bytes);
    return std::exchange(next, next + bytes);
  }
  void churn() { pool.freed(keep("temporary", 10)); }

  Allocator pool{"pool"};
  std::uint64_t next = 4096;
};

std::vector<std::string> holdings(const Trace& trace) {
  std::vector<std::string> found;
  for (const Leak& leak : memory_leaks(trace, kFirst).sites)
    found.push_back(leak.site.scope() + ' ' + std::string(to_string(leak.holding)));
  return found;
}

TEST_F(Recorded, GrowthIsToldFromSteadyState) {
  profiler.start();
  Job job;
  job.keep("weights", 500'000);
  job.pool.warming_up(true);
  for (int step = 0; step < 500; ++step) {
    if (step < 100) job.keep("tuning", 900);
    if (step == 100) job.pool.warming_up(false);
    if (step == 300) job.keep("once", 60'000);
    if (step % 50 == 0) job.keep("evaluation", 1000);
    job.keep("history", 100);
    job.churn();
    prof::step();
  }
  job.keep("activations", 5000);
  job.pool.out_of_memory(340'000);
  job.pool.out_of_memory(350'000);
  const Trace trace = profiler.stop();
  EXPECT_THAT(holdings(trace),
              ElementsAre("weights steady", "tuning steady", "once unfreed", "history growing",
                          "evaluation growing", "activations in_use"));
  EXPECT_EQ(memory_leaks(trace, kFirst).sites.at(3).bytes_per_step, 100);

  const std::vector<MemoryFailure> failures = memory_failures(trace, kFirst).failures;
  EXPECT_EQ(failures.at(0).free_bytes, 285'000U);
  EXPECT_EQ(failures.at(0).verdict, Verdict::Leak);
  EXPECT_THAT(by_scope(failures[0].blamed),
              ElementsAre(FieldsAre("evaluation", 10'000), FieldsAre("history", 50'000)));
  EXPECT_EQ(failures.at(1).verdict, Verdict::Capacity);
  EXPECT_EQ(failures[1].blamed.at(0).site.scope(), "weights");
}

TEST_F(Recorded, WithNoStepsALeakMustOutlastRepeatedWork) {
  const auto run = [&](bool churns, Kind kind) {
    profiler.start();
    Job job;
    const Scope outer("outer", kind);
    for (int request = 0; request < 200; ++request) {
      job.keep("kept", 4000);
      if (churns) job.churn();
    }
    job.pool.out_of_memory(300'000);
    return memory_failures(profiler.stop(), kFirst).failures.at(0).verdict;
  };
  EXPECT_EQ(run(true, Kind::Scope), Verdict::Leak);
  EXPECT_EQ(run(false, Kind::Scope), Verdict::Capacity) << "loading a model";
  EXPECT_EQ(run(true, Kind::Forward), Verdict::Capacity) << "activations";
}

TEST_F(Recorded, AdviceLeavesOutWhatTheOwnerJustDid) {
  profiler.start();
  Allocator pool("pool");
  pool.reserved(1000, 1000);
  pool.allocated(1400, 100, {.mobility = Mobility::Movable});
  pool.set_hook(Action::Compact, [] { return 0; });
  pool.act(Action::Compact);
  pool.allocated(1000, 1);
  pool.out_of_memory(800);
  pool.set_oom_callback(
      [&](std::string_view, std::uint64_t bytes) { return pool.act(Action::Compact, bytes); });
  EXPECT_FALSE(pool.with_retries(800, [] { return false; }));
  const Trace trace = profiler.stop();

  std::vector<std::string> advised;
  for (const MemoryFailure& failure : memory_failures(trace, kFirst).failures) {
    std::string& names = advised.emplace_back();
    for (const Remedy& remedy : failure.remedies)
      names += remedy.advice.empty() ? "" : remedy.name + ' ';
  }
  EXPECT_THAT(advised, ElementsAre("compact offload more_memory ", "offload more_memory "));
  EXPECT_THAT(
      rows_of(trace,
              "select i.kind, s.name, json_extract(i.args, '$.attempt') from memory_incident i"
              " join span s on s.id = i.span order by time_ns"),
      ElementsAre("compact|pool: compact|0", "compact|pool: compact|0",
                  "oom_callback|pool: oom_callback|1"));
}

TEST_F(Recorded, AListedAllocatorIsDiagnosedToo) {
  Allocator pool("listed");
  pool.set_lister(
      [] { return std::vector<Block>{{0, 40, true}, {40, 10, false}, {50, 50, true}}; });
  profiler.start();
  {
    PROF_SCOPE("asks");
    pool.out_of_memory(60);
  }
  const MemoryFailure failure = memory_failures(profiler.stop(), kFirst).failures.at(0);
  EXPECT_EQ(failure.site.scope(), "asks");
  EXPECT_THAT(by_scope(failure.blamed), ElementsAre(FieldsAre("(listed by the allocator)", 10)));
}

TEST_F(Recorded, LeaksOfOtherShapesAreFound) {
  const auto run = [&](int steps, const auto& step_body) {
    profiler.start();
    Job job;
    for (int step = 0; step < steps; ++step) {
      step_body(job, step);
      prof::step();
    }
    std::vector<std::string> found;
    for (const Leak& leak : memory_leaks(profiler.stop(), kFirst).sites)
      found.push_back(leak.site.label() + ' ' + std::string(to_string(leak.holding)) + ' ' +
                      std::to_string(leak.bytes));
    return found;
  };
  EXPECT_THAT(
      run(40, [](Job& job, int step) { job.keep(("batch " + std::to_string(step)).c_str(), 10); }),
      ElementsAre("batch # growing 390", "batch 0 steady 10"));
  EXPECT_THAT(run(20, [](Job& job, int step) { job.keep("all", step == 0 ? 50'000 : 10); }),
              ElementsAre("all steady 50000", "all growing 190"));
  EXPECT_THAT(run(40,
                  [](Job& job, int step) {
                    if (step < 30) job.keep("stops", 10);
                  }),
              ElementsAre("stops unfreed 300"));
  std::uint64_t buffer = 0;
  EXPECT_THAT(run(1023,
                  [&](Job& job, int step) {
                    if (!std::has_single_bit(static_cast<unsigned>(step))) return;
                    job.pool.freed(std::exchange(
                        buffer, job.keep("doubles", static_cast<std::uint64_t>(step))));
                  }),
              ElementsAre("doubles growing 512"));
  EXPECT_THAT(run(2,
                  [](Job& job, int) {
                    for (int batch = 0; batch < 100; ++batch) {
                      job.keep("epochs", 10);
                      job.churn();
                    }
                  }),
              ElementsAre("epochs growing 2000"));
}

TEST_F(Recorded, StoppingWhileThreadsFreeEachOthersBlocksMakesNoAnomaly) {
  const Allocator pool("pool");
  std::array<std::atomic<std::uint64_t>, 64> slots{};
  std::atomic<std::uint64_t> next = 0;
  std::vector<std::jthread> threads(3);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        const std::uint64_t address = next += 8;
        pool.allocated(address, 1);
        pool.freed(slots[address / 8 % slots.size()].exchange(address));
      }
    });
  }
  for (int round = 0; round < 10; ++round) {
    profiler.start();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    const Trace trace = profiler.stop();
    ASSERT_EQ(trace.allocators().at(0).anomalies, 0);
    ASSERT_LE(memory_usage(trace, kFirst).peak_allocated_bytes, slots.size() + 2 * threads.size());
  }
}

TEST_F(Recorded, AFailureIsInTheFileBeforeTheProgramCanDieOfIt) {
  profiler.start();
  const Allocator pool("pool");
  pool.out_of_memory(1);
  EXPECT_EQ(memory_failures(Trace::open(folder / "run.profdb"), kFirst).count, 1);
}

TEST_F(Recorded, AnotherCapacityForOneArenaIsAnotherArena) {
  profiler.start();
  Job job;
  job.keep("weights", 900'000);
  job.pool.out_of_memory(200'000);
  const Trace trace = profiler.stop();
  const auto failures = [&](std::uint64_t capacity) {
    return memory_what_if(trace, kFirst, {.capacity_bytes = capacity})
        .policies.at(0)
        .second.failures;
  };
  EXPECT_THAT(std::tuple(failures(1'100'000), failures(1'099'999)), FieldsAre(0, 1));
}

}  // namespace
}  // namespace prof::test
