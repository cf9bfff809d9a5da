// Holds search, details, histograms and the bottom-up tree to plain code.
#include <gmock/gmock.h>
#include <prof/navigation.hpp>
#include <prof/summary.hpp>

#include <map>
#include <numeric>
#include <thread>

#include "collector/base/arg_members.hpp"
#include "tests/support/random_trace.hpp"

namespace prof::test {
namespace {

std::vector<SpanId> ids_of(const std::vector<SpanRecord>& spans) {
  std::vector<SpanId> ids(spans.size());
  std::ranges::transform(spans, ids.begin(), &SpanRecord::id);
  return ids;
}

SpanId id_of(const std::optional<SpanRecord>& span) { return span ? span->id : SpanId{}; }

TEST(Search, AgreesWithLookingAtEverySpan) {
  RandomTrace random(5);
  random.add_events(700'000);
  const Trace whole = random.close(random.now());
  const std::vector<PlainSpan> spans = spans_of(whole);
  for (int attempt = 0; attempt < 60; ++attempt) {
    const TimeRange window = attempt % 2 == 0 ? TimeRange{} : random.pick_range();
    const Search search{.text = "NAME " + std::to_string(random.pick(attempt % 3 == 0 ? 5 : 700)),
                        .min_ns = attempt % 5 == 0 ? 100 : 0,
                        .max_ns = attempt % 5 == 0 ? 150 : INT64_MAX};
    const PlainSpan& some = spans[static_cast<std::size_t>(random.pick(std::ssize(spans)))];
    const SearchPosition from{some.start, some.id};
    SearchPosition next{INT64_MAX};
    SearchPosition previous{-1};
    std::int64_t longest = -1;
    for (const PlainSpan& span : spans) {
      const std::int64_t duration = span.end - span.start;
      if (!span.name.starts_with("name" + search.text.substr(4)) || duration < search.min_ns ||
          duration > search.max_ns || !window.overlaps(span.start, span.end)) {
        continue;
      }
      const SearchPosition at{span.start, span.id};
      if (at > from) next = std::min(next, at);
      if (at < from) previous = std::max(previous, at);
      longest = std::max(longest, duration);
    }
    const Trace trace = whole.window(window);
    SCOPED_TRACE(attempt);
    EXPECT_EQ(id_of(find_next(trace, search, from)), next.id);
    EXPECT_EQ(id_of(find_previous(trace, search, from)), previous.id);
    const std::optional<SpanRecord> found = find_longest(trace, search);
    EXPECT_EQ(found ? found->duration_ns() : -1, longest);
  }
  EXPECT_TRUE(find_next(whole, {.text = "mark"}, {}).value_or(SpanRecord{}).is_instant);
  EXPECT_FALSE(find_next(whole, {.text = "name", .exactly = Kind::Scope}, {}));
}

TEST(Search, KeepsToAPathAndCountsItsMatches) {
  RandomTrace random(9);
  random.add_events(40'000);
  const Trace trace = random.close(random.now());
  const std::string joined =
      " from span a join span b on b.id = a.parent where a.name = 'name 1' and b.name = 'name 2'";
  for (const bool is_whole_path : {false, true}) {
    const Search search{.text = "name 1",
                        .exactly = Kind::Scope,
                        .callers = {"name 2"},
                        .has_no_other_callers = is_whole_path};
    const std::string sql = joined + (is_whole_path ? " and b.parent is null" : "");
    EXPECT_EQ(std::to_string(find_longest(trace, search).value_or(SpanRecord{}).duration_ns()),
              rows_of(trace, "select max(a.duration_ns)" + sql)[0]);
    EXPECT_EQ(std::to_string(find_next(trace, search, {}).value_or(SpanRecord{}).start_ns),
              rows_of(trace, "select min(a.start_ns)" + sql)[0]);
  }
  EXPECT_EQ(summarize_matches(trace, {"A"}), trace.info().spans + trace.info().instants);
  EXPECT_EQ(std::to_string(summarize_matches(trace, {"e 3"})),
            rows_of(trace, "select count(*) from span where name like 'name 3%'")[0]);
}

TEST(SpanDetails, ListWhatIsAboveAndBelowAndWhatWasLaunched) {
  TestTrace test;
  const Trace trace = random_device_trace(test);
  std::map<SpanId, PlainSpan> spans;
  for (const PlainSpan& span : spans_of(trace)) spans[span.id] = span;
  std::map<SpanId, std::vector<SpanId>> above, children, launched;
  for (const auto& [id, span] : spans) {
    const bool on_device = span.track != TrackId{1};
    if (!on_device) children[span.parent].push_back(id);
    if (on_device && span.parent != SpanId{}) launched[id].push_back(id);
    for (SpanId up = span.parent; up != SpanId{}; up = spans[up].parent) {
      above[id].push_back(up);
      if (on_device) launched[up].push_back(id);
    }
  }
  for (int count = 0; const auto& [id, span] : spans) {
    if (count++ % 41 != 0) continue;
    const SpanDetails details = span_details(trace, id, 1000).value_or(SpanDetails{});
    ASSERT_EQ(details.span.name, span.name);
    EXPECT_EQ(ids_of(details.ancestors.items), above[id]);
    EXPECT_EQ(ids_of(details.children.items), children[id]);
    std::vector<SpanId> work;
    for (const Launch& launch : details.launches.items) {
      work.push_back(launch.work.id);
      EXPECT_EQ(launch.call.id, launch.work.parent);
    }
    EXPECT_THAT(work, testing::UnorderedElementsAreArray(launched[id]));
    const SpanDetails few = span_details(trace, id, 1).value_or(SpanDetails{});
    EXPECT_EQ(few.children.has_more, children[id].size() > 1);
    EXPECT_EQ(few.launches.has_more, launched[id].size() > 1);
  }
}

TEST(SpanDetails, LinkAnOperatorAndItsGradientAcrossThreads) {
  TestTrace test;
  tree::TrackBuilder& forward = test.add_track();
  tree::TrackBuilder& backward = test.add_track();
  std::int64_t now = 0;
  std::uint64_t token = 0;
  const auto add = [&](tree::TrackBuilder& track, const char* name, std::string_view key, int n) {
    const std::string number = std::to_string(n);
    track.begin(test.builder().intern(name + number), now += 7'000'000, ++token);
    track.args_of(token)->set({.key = key, .value = number});
    track.end(token, ++now);
  };
  for (int number = 0; number < 12; ++number) add(forward, "f", kSequenceKey, number);
  for (int number = 11; number > 0; --number) add(backward, "b", kForwardSequenceKey, number);
  const Trace trace = test.close(now);
  for (const PlainSpan& span : spans_of(trace)) {
    const SpanDetails details = span_details(trace, span.id).value_or(SpanDetails{});
    const bool is_forward = span.name[0] == 'f';
    EXPECT_EQ((is_forward ? details.backward : details.forward).value_or(SpanRecord{}).name,
              span.name == "f0" ? "" : (is_forward ? "b" : "f") + span.name.substr(1));
  }
}

TEST(Activity, AddsUpToTheSpansAndTheDeviceTime) {
  TestTrace test;
  const Trace trace = random_device_trace(test);
  double spans = 0;
  double share = 0;
  for (const Activity& stretch : summarize_activity(trace, 50)) {
    spans += stretch.host_spans;
    share += stretch.device_share / 50;
  }
  EXPECT_NEAR(spans, static_cast<double>(trace.info().spans - trace.info().device_spans), 1);
  const std::int64_t busy =
      std::stoll(rows_of(trace, "select sum(duration_ns) from span where track > 1")[0]);
  EXPECT_NEAR(share, static_cast<double>(busy) / static_cast<double>(trace.info().duration_ns),
              0.01);
}

TEST(Durations, EachBinCountsTheSpansBetweenItsEnds) {
  RandomTrace random(6);
  random.add_events(50'000);
  const Trace whole = random.close(random.now());
  for (const Trace& trace : {whole, whole.window({random.now() / 4, random.now() / 2})}) {
    const std::vector<PlainSpan> spans = spans_of(trace, {.name = "name 1"});
    const std::vector<DurationBin> bins = summarize_durations(trace, "name 1", Kind::Scope, 30);
    EXPECT_LE(bins.size(), 30U);
    std::int64_t calls = 0;
    for (const DurationBin& bin : bins) {
      calls += bin.calls;
      EXPECT_EQ(bin.calls, std::ranges::count_if(spans, [&](const PlainSpan& span) {
                  return span.end - span.start >= bin.min_ns && span.end - span.start <= bin.max_ns;
                }));
    }
    EXPECT_EQ(calls, std::ssize(spans));
  }
}

TEST(BottomUp, GivesEachSpansSelfTimeToItsCallersInTurn) {
  RandomTrace random(7);
  random.add_events(20'000);
  const Trace trace = random.close(random.now());
  std::map<SpanId, PlainSpan> spans;
  for (const PlainSpan& span : spans_of(trace)) spans[span.id] = span;
  using Sums = std::map<std::string, std::pair<std::int64_t, std::int64_t>>;
  Sums expected;
  for (const auto& [id, span] : spans) {
    std::string path;
    for (auto up = spans.find(id); up != spans.end(); up = spans.find(up->second.parent)) {
      auto& [calls, time] = expected[path += up->second.name + '<'];
      ++calls;
      time += span.self;
    }
  }
  Sums found;
  std::vector<std::string> paths;
  for (const TreeNode& node : call_tree(trace, {.bottom_up = true}).nodes) {
    paths.push_back((node.parent ? paths[*node.parent] : "") + node.name + '<');
    found[paths.back()] = {node.calls, node.total_ns};
  }
  EXPECT_TRUE(found == expected);
}

TEST(OpenForThreads, AllSeeTheSameCommitOfATraceThatGoesOn) {
  RandomTrace random(8);
  random.add_events(60'000);
  random.builder().commit(random.now());
  const std::vector<std::string> expected = canonical(random.expected());
  const std::vector<Trace> traces = Trace::open_for_threads(random.path(), 3);
  random.add_events(60'000);
  random.builder().commit(random.now());
  std::vector<std::jthread> threads;
  threads.reserve(traces.size());
  for (const Trace& trace : traces)
    threads.emplace_back([&] { EXPECT_TRUE(canonical(spans_of(trace)) == expected); });
}

}  // namespace
}  // namespace prof::test
