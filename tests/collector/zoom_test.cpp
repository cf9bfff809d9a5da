#include <gtest/gtest.h>

#include <bit>

#include "tests/support/random_trace.hpp"

namespace prof::test {
namespace {

using Cell =
    std::tuple<std::int64_t, std::int64_t, std::int64_t, std::int64_t, std::int64_t, SpanId>;

// Start, end, count, busy time, longest duration and its span, by looking at every span.
std::vector<Cell> plain_zoom(const std::vector<PlainSpan>& spans, TimeRange range,
                             std::int64_t step) {
  std::vector<Cell> cells;
  for (const PlainSpan& span : spans) {
    const std::int64_t duration = span.end - span.start;
    if (cells.empty() || duration > step || span.start / step != std::get<0>(cells.back()) / step) {
      cells.emplace_back(span.start, 0, 0, 0, -1, SpanId{});
    }
    auto& [start, end, count, busy, longest, id] = cells.back();
    end = span.end;
    ++count;
    busy += duration;
    if (duration > longest) std::tie(longest, id) = std::pair(duration, span.id);
  }
  std::erase_if(cells, [&](const Cell& cell) {
    return std::get<1>(cell) < range.start_ns || std::get<0>(cell) >= range.end_ns;
  });
  return cells;
}

std::vector<Cell> zoom(const Trace& trace, LaneId lane, TimeRange range, std::int64_t step) {
  std::vector<Cell> cells;
  for (const ZoomCell& cell : trace.zoom(lane, range, step).cells) {
    cells.emplace_back(cell.start_ns, cell.end_ns, cell.count, cell.busy_ns, cell.longest_ns,
                       cell.longest);
  }
  return cells;
}

TEST(Zoom, SummariesOfEveryLevelAgreeWithTheSpans) {
  TestTrace test;
  tree::TrackBuilder& track = test.add_track();
  const store::NameId name = test.builder().intern("work");
  std::mt19937_64 random(1);
  const auto pick = [&](std::int64_t below) {
    return static_cast<std::int64_t>(random() >> 1) % below;
  };
  std::int64_t now = 0;
  // Enough for two levels above the chunks, and a tail.
  for (std::uint64_t span = 0; span < 280 * store::kChunkRows + 100; ++span) {
    track.begin(name, now += pick(pick(50'000) == 0 ? 10'000'000 : 50), 1);
    track.end(1, now += pick(pick(50'000) == 0 ? 10'000'000 : 200));
  }
  test.builder().commit(now);
  const Trace trace = Trace::open(test.path());
  const std::vector<PlainSpan> spans = spans_of(trace);
  const LaneId lane = trace.lanes(track.track().id).at(0).id;
  for (int attempt = 0; attempt < 24; ++attempt) {
    const std::int64_t width = std::max<std::int64_t>(now >> (attempt % 12 * 2), 10);
    const std::int64_t start = pick(now - width + 1);
    const auto step = static_cast<std::int64_t>(
        std::bit_ceil(static_cast<std::uint64_t>(width / (attempt < 12 ? 1000 : 20))));
    const TimeRange range{start, start + width};
    EXPECT_TRUE(zoom(trace, lane, range, step) == plain_zoom(spans, range, step))
        << start << " " << width;
  }
}

TEST(Zoom, ACounterHasItsValueBetweenSamples) {
  TestTrace test;
  tree::TrackBuilder& track = test.add_track();
  for (int sample = 0; sample < 20'000; ++sample)
    track.counter(test.builder().intern("depth"), sample + (sample >= 8192 ? 1'000'000 : 0),
                  sample % 100);
  const TrackId id = track.track().id;
  const Trace trace = test.close(2'000'000);
  const LaneId lane = trace.lanes(id).at(0).id;
  EXPECT_EQ(trace.zoom(lane, {}, 1 << 16).cells.at(0).last, 91);
  EXPECT_EQ(trace.zoom(lane, {500'000, 500'100}, 1).cells.at(0).last, 91);
  EXPECT_EQ(trace.zoom(lane, {1'500'000, 1'500'100}, 1).cells.at(0).last, 99);
}

TEST(Zoom, ARareLongSpanAndACounterSpikeStayVisible) {
  TestTrace test;
  tree::TrackBuilder& track = test.add_track();
  std::int64_t now = 0;
  for (int span = 0; span < 400'000; ++span) {
    const bool is_rare = span == 123'456;
    track.counter(test.builder().intern("depth"), now, is_rare ? 99.5 : span % 3);
    track.begin(test.builder().intern(is_rare ? "rare" : "common"), now, 1);
    track.end(1, now += is_rare ? 5000 : 100);
  }
  const TrackId id = track.track().id;
  const Trace trace = test.close(now);
  ASSERT_EQ(trace.lanes(id).size(), 2U);
  for (const Lane& lane : trace.lanes(id)) {
    const auto [cells, names] = trace.zoom(lane.id, {}, now / 100);
    EXPECT_LE(cells.size(), 201U);
    if (lane.kind == LaneKind::Counter) {
      EXPECT_EQ(lane.name, "depth");
      EXPECT_EQ(std::ranges::max(cells, {}, &ZoomCell::highest).highest, 99.5);
    } else {
      const auto rare = std::ranges::find(names, "rare", &Zoom::Name::text) - names.begin();
      EXPECT_EQ(std::ranges::count(cells, rare, &ZoomCell::name), 1);
    }
  }
}

}  // namespace
}  // namespace prof::test
