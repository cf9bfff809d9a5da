// Spans that do not end in the reverse order of their begins.
#include <gmock/gmock.h>

#include "tests/support/random_trace.hpp"

namespace prof::test {
namespace {

using testing::ElementsAre;

constexpr const char* kWithParents =
    "select s.name, p.name, s.depth, s.start_ns, s.duration_ns, s.self_ns from span s"
    " left join span p on p.id = s.parent order by s.start_ns";

TEST(Overlap, AScopeThatOutlivesTheOneItBeganInMovesUp) {
  TestTrace test;
  tree::TrackBuilder& track = test.add_track();
  const auto begin = [&](const char* name, std::int64_t time, std::uint64_t token) {
    track.begin(test.builder().intern(name), time, token);
  };
  begin("root", 0, 1);
  begin("a", 10, 2);
  begin("b", 20, 3);
  track.end(2, 30);
  begin("c", 40, 4);
  track.end(4, 45);
  track.end(3, 50);
  begin("d", 60, 5);
  track.end(5, 70);
  track.end(1, 100);
  EXPECT_FALSE(track.end(2, 100));
  EXPECT_THAT(rows_of(test.close(100), kWithParents),
              ElementsAre("root||0|0|100|50", "a|root|1|10|20|10", "b|root|1|20|30|25",
                          "c|b|2|40|5|5", "d|root|1|60|10|10"));
}

TEST(Overlap, ScopesThatKeepOvertakingDoNotDeepenTheTree) {
  TestTrace test;
  tree::TrackBuilder& track = test.add_track();
  const store::NameId name = test.builder().intern("stage");
  track.begin(name, 0, 1);
  for (std::uint64_t token = 2; token <= 50'000; ++token) {
    const auto time = static_cast<std::int64_t>(token - 1) * 10;
    track.begin(name, time, token);
    ASSERT_TRUE(track.end(token - 1, time + 5));
  }
  track.end(50'000, 500'005);
  const TrackId id = track.track().id;
  const Trace trace = test.close(500'005);
  EXPECT_THAT(
      rows_of(trace, "select count(*), min(duration_ns), max(duration_ns), max(depth) from span"),
      ElementsAre("50000|15|15|0"));
  EXPECT_LE(trace.lanes(id).size(), 3U);
}

TEST(Overlap, AnyOrderOfEndsKeepsEverySpanAndFindsEveryChild) {
  TestTrace test;
  tree::TrackBuilder& track = test.add_track();
  std::mt19937 random(1);
  std::vector<std::pair<std::uint64_t, std::int64_t>> open;
  std::vector<std::pair<std::int64_t, std::int64_t>> expected;
  std::int64_t now = 0;
  for (std::uint64_t token = 1; token < 60'000 || !open.empty(); ++token) {
    now += static_cast<std::int64_t>(random() % 3);
    if (token < 60'000 && random() % 12 >= open.size()) {
      track.begin(test.builder().intern(std::to_string(random() % 3)), now, token);
      open.emplace_back(token, now);
      continue;
    }
    const auto ending = open.begin() + static_cast<std::ptrdiff_t>(random() % open.size());
    // As if from another thread, which is read a little later.
    const std::int64_t end =
        std::max(ending->second, now - static_cast<std::int64_t>(random() % 4));
    ASSERT_TRUE(track.end_out_of_order(ending->first, end));
    expected.emplace_back(ending->second, end);
    open.erase(ending);
  }
  const Trace trace = test.close(now);
  std::vector<std::pair<std::int64_t, std::int64_t>> found;
  for (const PlainSpan& span : spans_of(trace)) found.emplace_back(span.start, span.end);
  std::ranges::sort(found);
  std::ranges::sort(expected);
  EXPECT_TRUE(found == expected);
  EXPECT_THAT(
      rows_of(trace, "select count(*) from span where self_ns not between 0 and duration_ns"),
      ElementsAre("0"));
  EXPECT_EQ(rows_of(trace,
                    "select count(*) from span p cross join span c on c.parent = p.id and c.depth "
                    "= p.depth + 1"),
            rows_of(trace, "select count(parent) from span"));
}

TEST(Overlap, RangesTakeAsFewLanesAsTheyNeed) {
  TestTrace test;
  tree::TrackBuilder& track = test.add_track(TrackKind::Async);
  const store::NameId name = test.builder().intern("request");
  for (std::uint64_t token = 1; token <= 1000; ++token) {
    track.begin_apart(name, static_cast<std::int64_t>(token) * 10, token);
    if (token > 2) track.end(token - 2, static_cast<std::int64_t>(token) * 10 + 1);
  }
  const TrackId id = track.track().id;
  const Trace trace = test.close(20'000);
  EXPECT_EQ(trace.lanes(id).size(), 3U);
  EXPECT_THAT(rows_of(trace, "select count(*), count(parent), sum(finished) from span"),
              ElementsAre("1000|0|998"));
}

TEST(Overlap, OvertakingScopesWithChildrenKeepThemAndStayShallow) {
  TestTrace test;
  tree::TrackBuilder& track = test.add_track();
  std::uint64_t previous = 0;
  for (std::uint64_t token = 2; token <= 20'000; token += 2) {
    const auto time = static_cast<std::int64_t>(token) * 10;
    track.begin(test.builder().intern("stage"), time, token);
    track.begin(test.builder().intern("child"), time + 1, token + 1);
    track.end(token + 1, time + 2);
    track.end(std::exchange(previous, token), time + 3);
  }
  EXPECT_THAT(
      rows_of(test.close(200'010),
              "select count(*), max(c.depth) < 40 from span c join span p on p.id = c.parent"
              " where c.name = 'child' and c.start_ns = p.start_ns + 1"),
      ElementsAre("10000|1"));
}

}  // namespace
}  // namespace prof::test
