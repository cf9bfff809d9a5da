#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>
#include <prof/prof.hpp>
#include <prof/profiler.hpp>

#include <atomic>
#include <thread>

#include "tests/support/spans.hpp"
#include "tests/support/temp_folder.hpp"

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
  expect_error([] { Profiler().stop(); }, "not been started");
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

TEST(Profiler, RestartsUnderLoadLoseAndLeakNothing) {
  const TempFolder folder;
  Profiler profiler({.output = folder / "run.profdb", .replace = true});
  std::atomic<std::int64_t> rounds = 0;
  const auto work = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      PROF_SCOPE("outer");
      const Scope inner(std::string("inner"));
      inner.arg("round", rounds++);
      const Range range("range");
      std::this_thread::yield();
    }
  };
  const std::array<std::jthread, 2> threads{std::jthread(work), std::jthread(work)};
  const std::ptrdiff_t descriptors = entries_in("/proc/self/fd");
  for (int cycle = 0; cycle < 50; ++cycle) {
    profiler.start();
    for (const std::int64_t goal = rounds + 200; rounds < goal;) std::this_thread::yield();
    const Trace trace = profiler.stop();
    ASSERT_EQ(trace.info().dropped_events, 0) << rows_of(trace, "select * from loss").at(0);
    ASSERT_LE(trace.info().unfinished_spans, 6);
    ASSERT_GE(
        std::stoi(rows_of(trace, "select count(*) from span where name = 'inner' and args != '{}'")
                      .at(0)),
        190);
  }
  EXPECT_EQ(entries_in("/proc/self/fd"), descriptors);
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
      _exit(is_quiet && std::string_view(error.what()).find("was forked") != std::string_view::npos
                ? 0
                : 1);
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
