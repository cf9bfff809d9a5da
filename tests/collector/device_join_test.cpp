// Holds the join of device work, and what is read from it, to plain code.
#include <gmock/gmock.h>
#include <prof/export.hpp>
#include <prof/summary.hpp>

#include <map>
#include <set>

#include "collector/drain/device_clock.hpp"
#include "collector/drain/launch_table.hpp"
#include "tests/support/random_trace.hpp"

namespace prof::test {
namespace {

using KnownLaunch = drain::LaunchTable::Launch;

TEST(LaunchTable, FindsTheLatestEarlierLaunchHoweverLateAndWhereverItIs) {
  drain::LaunchTable table(64);
  const std::array spaces{table.new_space(), table.new_space()};
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::vector<KnownLaunch>> plain;
  std::mt19937_64 random(1);
  for (std::uint64_t count = 1; count <= 20'000; ++count) {
    const std::uint32_t space = spaces[random() % 2];
    const std::uint64_t id = space == 0 ? count % 3000 : random() % 50;
    const KnownLaunch launch{.id = SpanId{count},
                        .start = static_cast<std::int64_t>(count) * 10,
                        .path = static_cast<store::PathId>(count % 7)};
    table.add(space, id, launch);
    plain[{space, id}].push_back(launch);

    const std::uint64_t wanted = random() % (space == 0 ? 3100 : 50);
    const auto time = static_cast<std::int64_t>(random() % (count * 10));
    const std::vector<KnownLaunch>& all = plain[{space, wanted}];
    const std::optional<KnownLaunch> found = table.find(space, wanted, time);
    ASSERT_EQ(found.has_value(), !all.empty());
    if (!found) continue;
    const auto later = std::ranges::upper_bound(all, time, {}, &KnownLaunch::start);
    const KnownLaunch& expected = later == all.begin() ? *later : later[-1];
    ASSERT_EQ(std::tuple(found->id, found->start, found->path),
              std::tuple(expected.id, expected.start, expected.path));
  }
}

TEST(LaunchTable, FindsIdsThatCountUpWithGaps) {
  drain::LaunchTable table(64);
  const std::uint32_t space = table.new_space();
  std::set<std::uint64_t> ids;
  std::mt19937_64 random(2);
  for (std::uint64_t id = 1; id < 5000; id += 1 + random() % 2) {
    table.add(space, id, {.id = SpanId{id}, .start = static_cast<std::int64_t>(id)});
    ids.insert(id);
    for (const std::uint64_t wanted : {id + 2 - random() % 3, random() % id}) {
      const std::optional<KnownLaunch> found = table.find(space, wanted, 5000);
      ASSERT_EQ(found ? found->id : SpanId{}, ids.contains(wanted) ? SpanId{wanted} : SpanId{});
    }
  }
}

TEST(DeviceClock, FollowsDriftButNotAStep) {
  constexpr std::uint64_t kEpoch = 1'700'000'000'000'000'000;
  drain::DeviceClock clock;
  EXPECT_EQ(clock.map(55, 7).start, 55);
  clock.add(kEpoch, 1000);
  clock.add(kEpoch + 1'001'000, 1'001'000);
  clock.add(kEpoch + 9'000'000'000, 2'001'000);
  const auto mapped = [&](std::uint64_t start) {
    const drain::DeviceClock::Interval interval = clock.map(kEpoch + start, 1001);
    return std::pair(interval.start, interval.duration);
  };
  EXPECT_THAT(mapped(500'500), testing::Pair(501'000, 1000));
  EXPECT_THAT(mapped(1'001'500), testing::Pair(1'001'500, 1001));
  EXPECT_THAT(mapped(9'000'000'300), testing::Pair(2'001'300, 1001));
}

void expect_device_times(const Trace& trace) {
  std::map<SpanId, PlainSpan> spans;
  for (const PlainSpan& span : spans_of(trace)) spans[span.id] = span;
  std::map<std::string, std::int64_t> by_name;
  std::set<std::int64_t> busy;
  std::int64_t total = 0;
  for (const auto& [id, span] : spans) {
    if (span.track == TrackId{1}) continue;
    std::set<std::string> names;
    for (auto up = spans.find(id); up != spans.end(); up = spans.find(up->second.parent))
      names.insert(up->second.name);
    for (const std::string& name : names) by_name[name] += span.end - span.start;
    for (std::int64_t ns = span.start; ns < span.end; ++ns) busy.insert(ns);
    total += span.end - span.start;
  }
  ASSERT_GT(total, 0);
  for (const SummaryRow& row : summarize(trace).rows)
    EXPECT_EQ(row.device_ns, by_name[row.name]) << row.name;
  for (const TreeNode& node : call_tree(trace, {.max_depth = 1}).nodes) total -= node.device_ns;
  EXPECT_EQ(total, 0);
  EXPECT_EQ(summarize_devices(trace).at(0).busy_ns, std::ssize(busy));
}

TEST(DeviceWork, CountsUnderItsAncestorsInTheWholeInAWindowAndInACut) {
  TestTrace test;
  const Trace trace = random_device_trace(test);
  const Trace window = trace.window({20'000, 60'000});
  export_trace(window, test.folder / "cut.profdb");
  for (const Trace& one : {trace, window, Trace::open(test.folder / "cut.profdb")}) {
    expect_device_times(one);
    EXPECT_EQ(
        rows_of(one, "select count(*), sum(c.id) from span p cross join span c on c.parent = p.id"),
        rows_of(one,
                "select count(*), sum(c.id) from span c cross join span p on p.id = c.parent"));
  }
  trace.check();
}

}  // namespace
}  // namespace prof::test
