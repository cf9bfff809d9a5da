#include <gmock/gmock.h>
#include <prof/prof.hpp>
#include <prof/profiler.hpp>

#include <cerrno>
#include <cmath>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "tests/support/spans.hpp"
#include "tests/support/temp_folder.hpp"

extern "C" void record_in_c();
bool record_while_disabled();

namespace prof::test {
namespace {

using testing::ElementsAre;

class Api : public testing::Test {
 protected:
  template <class Body>
  Trace record(Body body, Level level = Level::Default) {
    Profiler profiler({.output = folder_ / "api.profdb", .level = level, .replace = true});
    profiler.start();
    body();
    return profiler.stop();
  }

 private:
  TempFolder folder_;
};

TEST_F(Api, ScopesNestWithTheirKindsAndEndEarlyOnce) {
  const Trace trace = record([] {
    PROF_SCOPE("outer", Kind::Backward);
    Scope first(std::string("first"), Kind::Operator);
    instant("inside");
    first.end();
    first.end();
    const Scope second(std::string_view("second and more").substr(0, 6));
    const Scope nameless(static_cast<const char*>(nullptr));
  });
  EXPECT_THAT(rows_of(trace,
                      "select s.name, s.kind, p.name from span s left join span p on p.id = "
                      "s.parent order by s.depth, s.id"),
              ElementsAre("outer|backward|", "first|operator|outer", "second|scope|outer",
                          "|scope|second"));
  EXPECT_THAT(rows_of(trace, "select s.name from instant i join span s on s.id = i.span"),
              ElementsAre("first"));
  EXPECT_EQ(trace.info().dropped_events, 0);
}

TEST_F(Api, ArgumentsKeepTheirTypes) {
  const Trace trace = record([] {
    const Scope op("op");
    op.arg("rows", 1);
    op.arg("rows", -64);
    op.arg("big", UINT64_MAX);
    op.arg("rate", 0.25F);
    op.arg("bad", std::nan(""));
    op.arg("on", true);
    op.arg("say \"", "a\tb");
    op.arg("axes", {0, 2});
    op.input("a", "float32", std::vector<std::int64_t>{8, 64});
    {
      PROF_SCOPE("child");
    }
    op.input("b", std::string("int8"), {});
    instant("checkpoint", {{"epoch", 3}, {"path", std::string("x.pt")}});
    instant("plain");
  });
  EXPECT_THAT(
      rows_of(trace, "select args from span order by depth"),
      ElementsAre(
          R"({"rows":-64,"big":18446744073709551615,"rate":0.25,"bad":"nan","on":true,"say \"":"a\tb",)"
          R"("axes":[0,2],"inputs":["a","b"],"dtypes":["float32","int8"],"shapes":[[8,64],[]]})",
          "{}"));
  EXPECT_THAT(rows_of(trace, "select args from instant"),
              ElementsAre(R"({"epoch":3,"path":"x.pt"})", "{}"));
}

TEST_F(Api, ALevelRecordsItselfAndThoseBelow) {
  const auto body = [] {
    PROF_SCOPE("default");
    PROF_SCOPE("operator", Kind::Scope, Level::Operator);
    const Scope all("all", Kind::Scope, Level::All);
  };
  const char* sql = "select name from span order by depth";
  EXPECT_THAT(rows_of(record(body), sql), ElementsAre("default"));
  EXPECT_THAT(rows_of(record(body, Level::Operator), sql), ElementsAre("default", "operator"));
  EXPECT_THAT(rows_of(record(body, Level::All), sql), ElementsAre("default", "operator", "all"));
}

TEST_F(Api, StepsFollowOneAnotherFromTheFirstEvent) {
  const Trace trace = record([] {
    instant("first event");
    for (int count = 0; count < 2; ++count) {
      PROF_SCOPE("across");
      step();
      std::thread(step).join();
    }
  });
  EXPECT_THAT(rows_of(trace,
                      "select t.kind, args, finished, start_ns = ifnull(lag(start_ns + "
                      "duration_ns) over (order by s.id),"
                      " (select time_ns from instant)) from span s join track t on t.id = track "
                      "where s.kind = 'step'"),
              ElementsAre(R"(step|{"step":0}|1|1)", R"(step|{"step":1}|1|1)",
                          R"(step|{"step":2}|1|1)", R"(step|{"step":3}|1|1)"));
}

TEST_F(Api, CountersKeepTheirValues) {
  const Trace trace = record([] {
    for (const double value : {3.0, -2.0, 0.1, 1e18}) counter("level", value);
  });
  std::vector<double> values;
  trace.for_each_counter_sample(
      {.name = "level"}, [&](const CounterSample& sample) { values.push_back(sample.value); });
  EXPECT_THAT(values, ElementsAre(3.0, -2.0, 0.1, 1e18));
}

template <class Item>
void hand_over(int count) {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Item> queue;
  const std::jthread consumer([&] {
    for (int taken = 0; taken < count; ++taken) {
      std::unique_lock lock(mutex);
      changed.wait(lock, [&] { return !queue.empty(); });
      if constexpr (std::is_same_v<Item, Range>) queue.front().arg("taken", taken);
      queue.pop_front();
      changed.notify_all();
    }
  });
  for (int given = 0; given < count; ++given) {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return queue.size() < 4; });
    queue.emplace_back("request").arg("given", given);
    changed.notify_all();
  }
}

TEST_F(Api, RangesEndOnAnotherThread) {
  const Trace trace = record([] { hand_over<Range>(20'000); });
  EXPECT_THAT(rows_of(trace,
                      "select t.kind, count(*), sum(finished), sum(json_extract(args, '$.given') = "
                      "json_extract(args, '$.taken'))"
                      " from span s join track t on t.id = track where s.name = 'request'"),
              ElementsAre("async|20000|20000|20000"));
  for (const Track& track : trace.tracks()) EXPECT_LE(trace.lanes(track.id).size(), 4U);
  EXPECT_EQ(trace.info().dropped_events, 0);
}

TEST_F(Api, ScopesThatMoveToAnotherThreadStillEnd) {
  const Trace trace = record([] { hand_over<Scope>(2000); });
  EXPECT_THAT(rows_of(trace, "select count(*), sum(finished) from span where name = 'request'"),
              ElementsAre("2000|2000"));
  EXPECT_THAT(trace.info().warnings, ElementsAre(testing::HasSubstr("use prof::Range")));
  EXPECT_EQ(trace.info().dropped_events, 0);
}

TEST_F(Api, ThreadsHaveTheirLatestNames) {
  thread_name("named before the start");
  const Trace trace = record([] {
    instant("main");
    std::thread([] {
      instant("worker");
      thread_name("named after its last event");
    }).join();
    std::thread([] {
      instant("system");
      pthread_setname_np(pthread_self(), "by pthread");
    }).join();
  });
  EXPECT_THAT(rows_of(trace, "select name from track"),
              ElementsAre("named before the start", "named after its last event", "by pthread"));
}

TEST_F(Api, LongTextIsKeptUpToTheLimitAndTheCutIsCounted) {
  std::string text;
  while (text.size() < 300'000) text += std::to_string(text.size());
  const Trace trace = record([&] {
    {
      const Scope kept(text.substr(0, 100'001));
    }
    const Scope cut(text);
  });
  const std::vector<PlainSpan> spans = spans_of(trace, {.depth = 0});
  EXPECT_EQ(std::ranges::count(spans, text.substr(0, 100'001), &PlainSpan::name), 1);
  EXPECT_EQ(std::ranges::count(spans, text.substr(0, 256 << 10), &PlainSpan::name), 1);
  EXPECT_THAT(rows_of(trace, "select cause, count from loss"), ElementsAre("text_cut|1"));
}

TEST_F(Api, ErrnoSurvivesEveryPath) {
  record([] {
    std::thread([] {
      for (int round = 0; round < 50'000; ++round) {
        const std::string name = std::to_string(round);
        errno = EDOM;
        {
          const Scope scope(name);
        }
        ASSERT_EQ(errno, EDOM);
      }
    }).join();
  });
}

TEST_F(Api, TheCInterfaceRecordsTheSame) {
  const Trace trace = record(record_in_c);
  EXPECT_THAT(
      rows_of(trace, "select name, kind, finished, args from span order by depth"),
      ElementsAre(
          "c block|forward|1|{}",
          R"(c operator|operator|1|{"scale":0.5,"inputs":["x"],"dtypes":["int8"],"shapes":[[2,3]]})"));
  EXPECT_THAT(rows_of(trace, "select args from instant"), ElementsAre(R"({"ok":true,"why":""})"));
  EXPECT_THAT(rows_of(trace, "select cause, count from loss"), ElementsAre("unmatched_end|1"));
}

TEST_F(Api, CodeBuiltWithProfDisableRecordsNothing) {
  const Trace trace = record([] { EXPECT_FALSE(record_while_disabled()); });
  EXPECT_EQ(trace.info().tracks, 0);
}

TEST_F(Api, AScopeCanOutliveItsThread) {
  const Trace trace = record([] {
    for (int count = 0; count < 10'500; ++count) {
      std::optional<Scope> scope;
      std::thread([&] { scope.emplace("outlives"); }).join();
    }
  });
  EXPECT_THAT(rows_of(trace, "select sum(finished) from span where name = 'outlives'"),
              ElementsAre("10500"));
  EXPECT_EQ(trace.info().dropped_events, 0);
}

}  // namespace
}  // namespace prof::test
