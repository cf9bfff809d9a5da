// Holds the builder, the store and the reports to plain code, on random traces.
#include <gmock/gmock.h>
#include <prof/summary.hpp>

#include <map>
#include <set>

#include "tests/support/random_trace.hpp"

namespace prof::test {
namespace {

using Spans = std::vector<PlainSpan>;

std::map<SpanId, const PlainSpan*> index_of(const Spans& spans) {
  std::map<SpanId, const PlainSpan*> by_id;
  for (const PlainSpan& span : spans) by_id[span.id] = &span;
  return by_id;
}

// From the root down, without the span itself.
std::vector<std::string> ancestors_of(const PlainSpan& span,
                                      const std::map<SpanId, const PlainSpan*>& by_id) {
  std::vector<std::string> names;
  for (auto up = by_id.find(span.parent); up != by_id.end(); up = by_id.find(up->second->parent)) {
    names.insert(names.begin(), up->second->name);
  }
  return names;
}

void expect_summary(const Trace& trace, const Spans& spans) {
  struct Plain {
    std::vector<std::int64_t> durations;
    std::int64_t total = 0;
    std::int64_t self = 0;
  };
  const auto by_id = index_of(spans);
  std::map<std::string, Plain> names;
  for (const PlainSpan& span : spans) {
    Plain& plain = names[span.name];
    plain.durations.push_back(span.end - span.start);
    plain.self += span.self;
    if (std::ranges::count(ancestors_of(span, by_id), span.name) == 0)
      plain.total += span.end - span.start;
  }
  const Summary summary = summarize(trace);
  ASSERT_EQ(summary.rows.size(), names.size());
  EXPECT_TRUE(std::ranges::is_sorted(summary.rows, std::greater(), &SummaryRow::total_ns));
  for (const SummaryRow& row : summary.rows) {
    Plain& plain = names.at(row.name);
    std::ranges::sort(plain.durations);
    EXPECT_EQ(std::tuple(row.calls, row.total_ns, row.self_ns, row.min_ns, row.max_ns),
              std::tuple(std::ssize(plain.durations), plain.total, plain.self,
                         plain.durations.front(), plain.durations.back()))
        << row.name;
    for (const auto& [percent, found] : {std::pair(50U, row.p50_ns), std::pair(99U, row.p99_ns)}) {
      const std::int64_t exact = plain.durations[(plain.durations.size() * percent + 99) / 100 - 1];
      EXPECT_LE(std::abs(found - exact), exact / 100) << row.name;
    }
  }
}

void expect_tree(const Trace& trace, const Spans& spans) {
  using Paths = std::map<std::vector<std::string>, std::array<std::int64_t, 3>>;
  const auto by_id = index_of(spans);
  Paths expected;
  for (const PlainSpan& span : spans) {
    std::vector<std::string> path = ancestors_of(span, by_id);
    path.push_back(span.name);
    auto& [calls, total, self] = expected[path];
    ++calls;
    total += span.end - span.start;
    self += span.self;
  }
  Paths found;
  std::vector<std::string> path;
  for (const TreeNode& node : call_tree(trace).nodes) {
    path.resize(node.depth);
    path.push_back(node.name);
    found[path] = {node.calls, node.total_ns, node.self_ns};
  }
  EXPECT_TRUE(found == expected);
}

void expect_trace(const Trace& trace, const Spans& spans) {
  EXPECT_TRUE(canonical(spans_of(trace)) == canonical(spans));
  EXPECT_EQ(trace.info().spans, std::ssize(spans));
  EXPECT_EQ(trace.info().unfinished_spans, std::ranges::count(spans, false, &PlainSpan::finished));
  expect_summary(trace, spans);
  expect_tree(trace, spans);
}

TEST(Trace, HoldsWhatWasBuilt) {
  RandomTrace random(1);
  random.add_events(150'000);
  const Trace trace = random.close(random.now());
  expect_trace(trace, random.expected());
  EXPECT_TRUE(trace.info().complete);
  EXPECT_NO_THROW(trace.check());
}

TEST(Trace, EveryCommitIsWholeEvenWithoutSideFiles) {
  RandomTrace random(2);
  for (int commit = 0; commit < 12; ++commit) {
    random.add_events(static_cast<int>(random.pick(commit % 3 == 0 ? 40'000 : 100)));
    random.builder().commit(random.now());
    const Spans expected = random.expected();
    expect_trace(Trace::open(random.path()), expected);
    const std::filesystem::path copy = random.folder / ("copy" + std::to_string(commit));
    std::filesystem::copy_file(random.path(), copy);
    const Trace trace = Trace::open(copy);
    EXPECT_TRUE(canonical(spans_of(trace)) == canonical(expected));
    EXPECT_FALSE(trace.info().complete);
  }
}

TEST(Trace, AReaderKeepsItsCommitWhileRecordingGoesOn) {
  RandomTrace random(3);
  random.add_events(30'000);
  random.builder().commit(random.now());
  const Spans expected = random.expected();
  const Trace early = Trace::open(random.path());
  random.add_events(100'000);
  random.builder().commit(random.now());
  EXPECT_TRUE(canonical(spans_of(early)) == canonical(expected));
}

TEST(Trace, AWindowClipsSpansAndSelfTimes) {
  RandomTrace random(4);
  random.add_events(80'000);
  const Trace trace = random.close(random.now());
  const Spans all = random.expected();
  for (int attempt = 0; attempt < 25; ++attempt) {
    const TimeRange range = random.pick_range();
    SCOPED_TRACE(std::to_string(range.start_ns) + ":" + std::to_string(range.end_ns));
    expect_trace(trace.window(range), clipped(all, range));
  }
}

TEST(Trace, WalksParentsBeforeChildrenInOrderOfStart) {
  RandomTrace random(5);
  random.add_events(80'000);
  const Trace trace = random.close(random.now());
  std::set<SpanId> seen{SpanId{}};
  for (const Track& track : trace.tracks()) {
    std::int64_t time = 0;
    trace.walk(track.id, [&](const Span& span) {
      ASSERT_TRUE(seen.contains(span.parent));
      ASSERT_GE(span.start_ns, std::exchange(time, span.start_ns));
      seen.insert(span.id);
    });
  }
  EXPECT_EQ(seen.size() - 1, random.expected().size());
}

TEST(Trace, TopKeepsTheLargestRowsAndPaths) {
  RandomTrace random(6);
  random.add_events(20'000);
  const Trace trace = random.close(random.now());
  for (const SortKey key : {SortKey::Self, SortKey::Calls, SortKey::Name, SortKey::First}) {
    const Summary all = summarize(trace, {.sort = key});
    const Summary top = summarize(trace, {.sort = key, .top = 7});
    ASSERT_EQ(top.rows.size(), 7U);
    EXPECT_EQ(top.names, all.rows.size());
    for (std::size_t row = 0; row < 7; ++row) EXPECT_EQ(top.rows[row].name, all.rows[row].name);
  }
  std::vector<TreeNode> all = call_tree(trace).nodes;
  std::ranges::sort(all, std::greater(), &TreeNode::total_ns);
  const std::vector<TreeNode> top = call_tree(trace, {.top = 20}).nodes;
  ASSERT_EQ(top.size(), 20U);
  EXPECT_EQ(std::ranges::min(top, {}, &TreeNode::total_ns).total_ns, all[19].total_ns);
  EXPECT_EQ(std::ranges::max(call_tree(trace, {.max_depth = 2}).nodes, {}, &TreeNode::depth).depth,
            1U);
}

TEST(Trace, ManyLanesShareOneMemoryBudgetAndLoseNothing) {
  TestTrace test;
  std::vector<tree::TrackBuilder*> tracks(300);
  for (auto& track : tracks) track = &test.add_track();
  const store::NameId name = test.builder().intern("work");
  for (std::int64_t round = 0; round < 5000; ++round) {
    for (tree::TrackBuilder* track : tracks) {
      track->begin(name, 10 * round, 1);
      track->end(1, 10 * round + 3);
    }
  }
  // No lane has filled a chunk, so only the budget can have written any.
  EXPECT_GT(test.builder().bytes_written(), 0);
  EXPECT_THAT(rows_of(test.close(50'000), "select count(distinct id), sum(duration_ns) from span"),
              testing::ElementsAre("1500000|4500000"));
}

TEST(Trace, ASpanPrintsAsOneLine) {
  std::ostringstream line;
  line << Span{.id = SpanId{9},
               .track = TrackId{2},
               .name = "a\nb",
               .kind = Kind::Operator,
               .start_ns = 5,
               .duration_ns = 7,
               .self_ns = 3,
               .finished = false,
               .args = "{}"};
  EXPECT_EQ(line.str(),
            R"(operator "a\nb" #9 track=2 start=5ns duration=7ns self=3ns args={} unfinished)");
}

}  // namespace
}  // namespace prof::test
