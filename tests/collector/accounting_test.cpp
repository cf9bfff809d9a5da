// Holds the accounting of steps to a look at every nanosecond.
#include <gmock/gmock.h>
#include <prof/executor.hpp>

#include <set>

#include "tests/support/random_trace.hpp"

namespace prof::test {
namespace {

using enum TimeClass;

// As docs/embedding.md gives them.
const std::vector<std::string>& priorities(bool within_thread) {
  static const std::vector<std::string> kWithin{
      "overhead",   "device_allocate", "device_free",     "task_enqueue", "garbage_collection",
      "scheduling", "data_transform",  "shape_inference", "compute",      "operator",
      "data_load",  "executor"};
  static const std::vector<std::string> kAcross{
      "compute",  "device_allocate", "device_free", "data_transform",     "shape_inference",
      "operator", "task_enqueue",    "scheduling",  "garbage_collection", "overhead",
      "executor", "data_load"};
  return within_thread ? kWithin : kAcross;
}

std::string winner(const std::set<std::string>& open, bool within_thread) {
  const std::vector<std::string>& order = priorities(within_thread);
  const auto first = std::ranges::find_first_of(order, open);
  return first != order.end() ? *first : "outside";
}

Trace random_executor(TestTrace& test, unsigned seed) {
  std::mt19937 random(seed);
  tree::TraceBuilder& builder = test.builder();
  std::uint64_t token = 0;
  for (int thread = 0; thread < 3; ++thread) {
    tree::TrackBuilder& track = test.add_track();
    for (std::int64_t time = 0, depth = 0; time < 3000;
         time += static_cast<std::int64_t>(random() % 12)) {
      const bool begins = depth == 0 || (depth < 4 && random() % 5 < 2);
      const auto kind = static_cast<Kind>(random() % (PROF_KIND_JOB + 1));
      depth += begins ? 1 : -1;
      begins ? void(track.begin(builder.intern(to_string(kind), kind), time, ++token))
             : track.end_innermost(time);
    }
  }
  tree::TrackBuilder& steps = test.add_track(TrackKind::Step);
  for (std::int64_t time = 100; time < 2500; time += 300) {
    steps.begin(builder.intern("step", Kind::Step), time, ++token);
    steps.end_innermost(time + (random() % 2 == 0 ? 300 : 200));
  }
  return test.close(3100);
}

struct Plain {
  std::map<std::string, std::int64_t> total, normalized;

  void add(const std::vector<PlainSpan>& spans, TrackId steps, std::int64_t instant) {
    std::map<TrackId, std::set<std::string>> open;
    for (const PlainSpan& span : spans) {
      if (span.start <= instant && instant < span.end) open[span.track].insert(span.name);
    }
    if (open.erase(steps) == 0) return;
    std::set<std::string> winners;
    for (const auto& [track, names] : open) {
      winners.insert(winner(names, true));
      for (const std::string& name : priorities(true)) total[name] += names.contains(name) ? 1 : 0;
      total["launch"] += names.contains("compute") && !names.contains("device_allocate") ? 1 : 0;
    }
    const std::string first = winner(winners, false);
    ++normalized[first];
    ++total["step"];
    total["outside"] += first == "outside" || first == "data_load" ? 1 : 0;
  }
};

TEST(Accounting, EachInstantOfAStepGoesToOneClass) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    TestTrace test;
    const Trace whole = random_executor(test, seed);
    const Trace trace = seed % 2 == 0 ? whole : whole.window({450, 2010});
    const std::vector<PlainSpan> spans = spans_of(trace);
    Plain plain;
    for (std::int64_t instant = 0; instant < 3100; ++instant) plain.add(spans, TrackId{4}, instant);

    const StepAccount account = account_steps(trace).at(0);
    std::int64_t parts = 0;
    for (const ClassTime& time : account.classes) {
      const std::string name(to_string(time.time_class));
      EXPECT_EQ(time.total_ns, plain.total[name]) << name << seed;
      EXPECT_EQ(time.normalized_ns.value_or(0), plain.normalized[name]) << name << seed;
      parts += time.normalized_ns.value_or(0);
    }
    EXPECT_EQ(parts, account.total_ns());
    EXPECT_GT(account[Compute].normalized_ns, 0);
    EXPECT_EQ(account[Step].count, seed % 2 == 0 ? 8 : 6);
  }
}

TEST(Accounting, NamesCanBeGivenClassesAndARunWithNoStepsIsOne) {
  TestTrace test;
  tree::TrackBuilder& track = test.add_track();
  track.begin(test.builder().intern("Plan::run"), 10, 1);
  track.begin(test.builder().intern("cudaMalloc", Kind::Runtime), 20, 2);
  track.end_innermost(25);
  track.end_innermost(50);
  const Trace trace = test.close(100);
  const StepAccount account = account_steps(trace, {.classes = {{"Plan::run", Executor}}}).at(0);
  EXPECT_FALSE(account.has_steps);
  EXPECT_EQ(std::tuple(account[Executor].normalized_ns, account[DeviceAllocate].normalized_ns,
                       account[Outside].normalized_ns),
            std::tuple(35, 5, 60));
  EXPECT_TRUE(account_steps(trace, {.classes = {{"cudaMalloc", Outside}}}).empty());
  EXPECT_THROW(account_steps(trace, {.classes = {{"Plan::run", Launch}}}), Error);
}

}  // namespace
}  // namespace prof::test
