#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>
#include <prof/memory.hpp>
#include <prof/metrics.hpp>
#include <prof/prof.hpp>
#include <prof/profiler.hpp>

#include <atomic>
#include <random>
#include <thread>

#include "tests/support/spans.hpp"
#include "tests/support/temp_folder.hpp"

// Returns what was not as expected, or null.
extern "C" const char* profile_in_c(const char* output, const char* saved);

namespace prof::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr const char* kNames = "select name, finished from span order by start_ns, depth";

std::ptrdiff_t entries_in(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

TEST(Profiler, RecordsOnlyBetweenStartAndStop) {
  const TempFolder folder;
  Profiler profiler({.output = folder / "run.profdb"});
  Scope before("before");
  EXPECT_FALSE(enabled());
  profiler.start();
  EXPECT_TRUE(profiler.active());
  {
    PROF_SCOPE("during");
  }
  before.end();
  Scope straddling("straddling");
  const Trace first = profiler.stop();
  EXPECT_FALSE(enabled() || profiler.active());
  {
    PROF_SCOPE("after");
  }

  profiler.start();
  straddling.end();
  {
    const Scope again("straddling");
  }
  const Trace second = profiler.stop();
  EXPECT_THAT(rows_of(first, kNames), ElementsAre("during|1", "straddling|0"));
  EXPECT_THAT(rows_of(second, kNames), ElementsAre("straddling|1"));
  EXPECT_EQ(first.info().dropped_events + second.info().dropped_events, 0);
  EXPECT_EQ(second.path(), folder / "run.2.profdb");
  EXPECT_EQ(profiler.stop().path(), second.path());
  EXPECT_EQ(std::stoi(second.info().properties.at("recording_index")),
            std::stoi(first.info().properties.at("recording_index")) + 1);
  EXPECT_EQ(second.processes().at(0).pid, getpid());
}

TEST(Profiler, MisuseIsAnErrorAndLeavesNoFile) {
  const TempFolder folder;
  const auto expect_error = [](auto action, const char* reason) {
    EXPECT_THAT(action, ThrowsMessage<Error>(HasSubstr(reason)));
  };
  std::ofstream(folder / "old.profdb") << "old";
  expect_error([] { Profiler({.schedule = Schedule{.record = 0}}); }, "at least one step");
  expect_error([] { Profiler({.keep_last = 1000}); }, "8MB");
  expect_error([] { Profiler({.plugins = {"absent.so"}}).prepare(); }, "absent.so");
  expect_error(
      [&] {
        Profiler({.output = folder / "absent/run.profdb", .schedule = Schedule{.skip = 5}}).start();
      },
      "No such file");
  expect_error([&] { Profiler({.output = folder / "absent/run.profdb"}).start(); }, "No such file");
  expect_error([&] { Profiler({.output = folder / "old.profdb"}).start(); }, "exists");
  expect_error([&] { Profiler({.output = folder / "run.json"}).start(); }, ".profdb");
  EXPECT_FALSE(enabled());

  Profiler first({.output = folder / "first.profdb"});
  first.start();
  expect_error([&] { first.start(); }, "already");
  expect_error([&] { Profiler({.output = folder / "second.profdb"}).start(); }, "another");
  EXPECT_TRUE(enabled());
  EXPECT_FALSE(std::filesystem::exists(folder / "second.profdb"));
  EXPECT_EQ(content_of(folder / "old.profdb"), "old");
}

TEST(Profiler, AStopWithNoStartGivesAnEmptyTraceAndResetDiscards) {
  const TempFolder folder;
  Profiler profiler({.output = folder / "run.profdb"});
  EXPECT_THAT(profiler.stop().info().warnings, ElementsAre(HasSubstr("recorded nothing")));
  profiler.prepare();
  EXPECT_FALSE(enabled() || profiler.active());
  profiler.start();
  Scope("discarded").end();
  profiler.reset();
  EXPECT_FALSE(enabled() || profiler.active());
  EXPECT_EQ(profiler.stop().info().spans, 0);
  EXPECT_EQ(entries_in((folder / "").c_str()), 0);
}

TEST(Profiler, EachSwitchLeavesOutItsOwn) {
  const auto record = [](ProfilerOptions options) {
    const TempFolder folder;
    options.output = folder / "run.profdb";
    Allocator pool("pool");
    Profiler profiler(options);
    profiler.start();
    {
      PROF_SCOPE("load", Kind::DataLoad);
      const OperatorScope op("op", 3);
      op.input("a", "half", {2});
      pool.allocated(&pool, 8);
    }
    step();
    const Trace trace = profiler.stop();
    std::vector<std::string> all = rows_of(trace, "select name, args from span order by 1");
    all.push_back(std::to_string(trace.info().memory_events));
    return all;
  };
  const std::string load = "load|{}";
  const std::string step = R"(step|{"step":0})";
  const std::string op = R"(op|{"op_id":3,"inputs":["a"],"dtypes":["half"],"shapes":[[2]]})";
  EXPECT_THAT(record({}), ElementsAre(load, op, step, "1"));
  EXPECT_THAT(record({.memory = false}), ElementsAre(load, op, step, "0"));
  EXPECT_THAT(record({.details = false}), ElementsAre(load, R"(op|{"op_id":3})", step, "1"));
  EXPECT_THAT(record({.host = false}), ElementsAre(load, step, "1"));
  EXPECT_THAT(record(ProfilerOptions().timer_only()), ElementsAre(load, step, "0"));
}

TEST(Profiler, AScheduleRecordsItsStepsAndHandsOverEachRound) {
  const TempFolder folder;
  std::vector<std::string> rounds;
  Profiler profiler(
      {.output = folder / "run.profdb",
       .schedule = Schedule{.skip = 1, .closed = 2, .warm_up = 1, .record = 2, .repeat = 2},
       .on_result = [&](const Trace& trace) {
         rounds.push_back(trace.path().filename().string() + ' ' +
                          rows_of(trace, "select group_concat(name || args, ' ') from span").at(0));
       }});
  step();  // Before the start, so it does not count.
  profiler.start();
  std::string recorded;
  for (int number = 0; number < 18; ++number) {
    Scope(std::to_string(number)).end();
    recorded += enabled() ? 'r' : '.';
    step();
  }
  EXPECT_TRUE(profiler.active());
  EXPECT_EQ(profiler.stop().path(), folder / "run.2.profdb");
  EXPECT_EQ(recorded, "....rr...rr.......");
  EXPECT_THAT(rounds, ElementsAre(R"(run.profdb 4{} 5{} step{"step":4} step{"step":5})",
                                  R"(run.2.profdb 9{} 10{} step{"step":9} step{"step":10})"));
}

TEST(Profiler, AStepDoesNotWaitForTheCallbackAndNoRoundIsLostOrEmpty) {
  const TempFolder folder;
  std::mutex busy;
  std::vector<std::string> rounds;
  Profiler profiler({.output = folder / "run.profdb",
                     .replace = true,
                     .schedule = Schedule{},
                     .on_result = [&](const Trace& trace) {
                       const std::scoped_lock lock(busy);
                       rounds.push_back(rows_of(trace, "select args from span").at(0));
                     }});
  profiler.start();
  {
    const std::scoped_lock lock(busy);
    for (int number = 0; number < 3; ++number) step();
  }
  EXPECT_EQ(profiler.stop().path(), folder / "run.3.profdb");
  EXPECT_THAT(rounds, ElementsAre(R"({"step":0})", R"({"step":1})", R"({"step":2})"));
  EXPECT_FALSE(std::filesystem::exists(folder / "run.4.profdb"));
}

TEST(Profiler, AStepDoesNotWaitForAStopWhoseCallbackWaitsForIt) {
  const TempFolder folder;
  std::mutex interpreter;
  Profiler profiler({.output = folder / "run.profdb",
                     .replace = true,
                     .schedule = Schedule{.record = 1'000'000'000},
                     .on_result = [&](const Trace&) { const std::scoped_lock lock(interpreter); }});
  const std::jthread stepper([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::yield()) {
      const std::scoped_lock lock(interpreter);
      step();
    }
  });
  for (int round = 0; round < 20; ++round) {
    profiler.start();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    EXPECT_TRUE(profiler.stop().info().complete);
  }
}

TEST(Profiler, ExitClosesTheRecordingOfALocalOne) {
  const TempFolder folder;
  const pid_t child = fork();
  if (child == 0) {
    Profiler profiler({.output = folder / "run.profdb"});
    profiler.start();
    Scope("last").end();
    std::exit(0);
  }
  waitpid(child, nullptr, 0);
  const TraceInfo info = Trace::open(folder / "run.profdb").info();
  EXPECT_EQ(std::tuple(info.complete, info.spans), std::tuple(true, 1));
}

TEST(Profiler, AForkedChildCannotStartBetweenRoundsEither) {
  const TempFolder folder;
  Profiler profiler({.output = folder / "run.profdb", .schedule = Schedule{.skip = 1}});
  profiler.start();
  const pid_t child = fork();
  if (child == 0) {
    try {
      Profiler({.output = folder / "child.profdb"}).start();
    } catch (const Error&) {
      _exit(0);
    }
    _exit(1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Profiler, WhatGoesWrongInAScheduleComesOutOfStopAndTheProgramGoesOn) {
  const TempFolder folder;
  std::filesystem::create_directory(folder / "traces");
  Profiler lost_folder({.output = folder / "traces/run.profdb", .schedule = Schedule{.skip = 1}});
  lost_folder.start();
  std::filesystem::remove(folder / "traces");
  for (int number = 0; number < 3; ++number) step();
  EXPECT_THAT([&] { lost_folder.stop(); }, ThrowsMessage<Error>(HasSubstr("No such file")));

  Profiler* self = nullptr;
  Profiler calls_itself(
      {.output = folder / "run.profdb", .on_result = [&](const Trace&) { self->stop(); }});
  (self = &calls_itself)->start();
  EXPECT_THAT([&] { calls_itself.stop(); }, ThrowsMessage<Error>(HasSubstr("from its on_result")));
  EXPECT_EQ(calls_itself.stop().path(), folder / "run.profdb");
}

std::int64_t resident_kib() {
  const std::string status = content_of("/proc/self/status");
  return std::stoll(status.substr(status.find("RssAnon:") + 8));
}

TEST(Profiler, AThousandRestartsUnderLoadLoseAndLeakNothing) {
  const TempFolder folder;
  Profiler profiler({.output = folder / "run.profdb", .replace = true});
  const metrics::Counter counter("rounds", "");
  std::atomic<std::int64_t> rounds = 0;
  const auto round = [&] {
    PROF_SCOPE("outer");
    const Scope inner(std::string("inner"));
    inner.arg("round", rounds++);
    const Range range("range");
    counter().add();
    std::this_thread::sleep_for(std::chrono::microseconds(1));
  };
  const std::jthread steady([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) round();
  });
  std::optional<std::jthread> of_brief_threads(std::in_place, [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) std::thread(round).join();
  });
  const std::ptrdiff_t descriptors = entries_in("/proc/self/fd");
  std::int64_t early_kib = 0;
  for (int cycle = 0; cycle < 1000; ++cycle) {
    profiler.start();
    for (const std::int64_t goal = rounds + 20; rounds < goal;) std::this_thread::yield();
    const Trace trace = profiler.stop();
    ASSERT_EQ(trace.info().dropped_events, 0) << rows_of(trace, "select * from loss").at(0);
    ASSERT_LE(trace.info().unfinished_spans, 6);
    ASSERT_GE(
        std::stoi(rows_of(trace, "select count(*) from span where name = 'inner' and args != '{}'")
                      .at(0)),
        18);
    if (cycle == 200) early_kib = resident_kib();
  }
  of_brief_threads.reset();
  EXPECT_EQ(entries_in("/proc/self/fd"), descriptors);
  // A sanitizer has a thread of its own, and keeps what is freed.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  EXPECT_EQ(entries_in("/proc/self/task"), 2);
  EXPECT_LT(resident_kib(), early_kib + 4096);
#endif
  EXPECT_GT(early_kib, 0);
}

TEST(Profiler, ThreadsMayForkWhileOthersStartAndStop) {
  const TempFolder folder;
  Profiler profiler(
      {.output = folder / "run.profdb", .replace = true, .schedule = Schedule{.closed = 1}});
  const metrics::Counter counter("forks", "");
  const std::jthread forking([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      PROF_SCOPE("fork");
      const pid_t child = fork();
      if (child == 0) {
        step();
        profiler.reset();
        _exit(enabled() ? 1 : 0);
      }
      int status = -1;
      waitpid(child, &status, 0);
      EXPECT_EQ(status, 0);
      counter().add();
    }
  });
  for (int cycle = 0; cycle < 30 || counter().value() < 30; ++cycle) {
    profiler.start();
    for (int number = 0; number < 3; ++number) step();
    ASSERT_EQ(profiler.stop().info().dropped_events, 0);
  }
}

TEST(Profiler, KeepsTheEndAndSavesTheTimeAroundATrigger) {
  const TempFolder folder;
  Profiler profiler({.output = folder / "run.profdb", .keep_last = 8'000'000});
  profiler.start();
  std::mt19937_64 random(std::random_device{}());
  for (int number = 0; number < 1'500'000; ++number) {
    Scope("work").arg("noise", random());
    if (number == 700'000) trigger("halfway");
  }
  const Trace trace = profiler.stop();
  EXPECT_LE(std::filesystem::file_size(trace.path()), 8'000'000U);
  EXPECT_THAT(rows_of(trace, "select name from instant"), ElementsAre());
  EXPECT_THAT(rows_of(Trace::open(folder / "run.trigger-1.profdb"), "select args from instant"),
              ElementsAre(R"({"reason":"halfway"})"));
}

TEST(Profiler, WorksFromC) {
  const TempFolder folder;
  EXPECT_STREQ(profile_in_c((folder / "run.profdb").c_str(), (folder / "run.json").c_str()),
               nullptr);
  EXPECT_THAT(rows_of(Trace::open(folder / "run.json"), "select count(*) from span"),
              ElementsAre("6"));
}

TEST(Profiler, AForkedChildLeavesTheRecordingAlone) {
  const TempFolder folder;
  auto profiler = std::make_unique<Profiler>(ProfilerOptions{.output = folder / "run.profdb"});
  profiler->start();
  Scope parent("parent");
  const pid_t child = fork();
  if (child == 0) {
    const bool is_quiet = !enabled() && !profiler->active();
    {
      PROF_SCOPE("child");
    }
    parent.end();
    profiler.reset();
    try {
      Trace::open(folder / "run.profdb");
    } catch (const Error& error) {
      _exit(is_quiet && std::string_view(error.what()).contains("was forked") ? 0 : 1);
    }
    _exit(2);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  parent.end();
  EXPECT_THAT(rows_of(profiler->stop(), kNames), ElementsAre("parent|1"));
}

}  // namespace
}  // namespace prof::test
