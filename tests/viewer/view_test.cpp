// Times and pixels: the viewport, the ruler, and the tiles.
#include <gmock/gmock.h>

#include <QCoreApplication>

#include "tests/viewer/known_trace.hpp"
#include "viewer/model/text.hpp"
#include "viewer/model/ticks.hpp"
#include "viewer/model/tile_store.hpp"

namespace prof::test {
namespace {

using namespace viewer;

constexpr std::int64_t kDay = 86'400'000 * kMs;

Viewport viewport_of(TimeRange extent) {
  Viewport view;
  view.set_width(1500);
  view.set_extent(extent);
  return view;
}

TEST(Viewport, KeepsTheTimeAtThePointerFromYearsToNanoseconds) {
  Viewport view = viewport_of({0, 1000 * kDay});
  for (int step = 0; step < 200; ++step) {
    const std::int64_t time = view.time_at(1100);
    view.zoom(1.3, 1100);
    ASSERT_LE(std::abs(view.time_at(1100) - time), 1 + view.ns_per_pixel() / 100);
  }
  EXPECT_LE(view.visible().end_ns - view.visible().start_ns, 11);
  const std::int64_t time = view.time_at(700);
  const double x = view.x_of(time);
  view.pan(3);
  EXPECT_NEAR(view.x_of(time), x - 3, 1e-6);
  view.zoom(1e-30, 0);
  EXPECT_TRUE(view.shows_all());
}

TEST(Viewport, StaysWithTheTraceAndFollowsItsEnd) {
  Viewport view = viewport_of({0, 1000});
  view.set_extent({0, 100'000});
  EXPECT_TRUE(view.shows_all());
  view.show({500, 600});
  view.set_extent({0, 200'000});
  EXPECT_TRUE(view.visible().overlaps(550, 550));
  view.pan(1e12);
  EXPECT_NEAR(view.x_of(200'000), 1485, 1);
  view.set_extent({0, 300'000});
  EXPECT_NEAR(view.x_of(300'000), 1485, 1);
  view.reveal({7, 8});
  EXPECT_TRUE(view.visible().overlaps(7, 8));
}

TEST(Ticks, AreApartAndHaveShortDistinctLabelsAtEveryScale) {
  Viewport view = viewport_of({0, 3 * kDay});
  for (int step = 0; step < 110; ++step, view.zoom(1.4, 1234)) {
    const Ticks ticks = ticks_for(view, 90);
    ASSERT_GE(ticks.ticks.size(), 4U);
    for (std::size_t index = 1; index < ticks.ticks.size(); ++index) {
      EXPECT_GE(view.x_of(ticks.ticks[index].time_ns) - view.x_of(ticks.ticks[index - 1].time_ns),
                89.9);
      EXPECT_NE(ticks.ticks[index].label, ticks.ticks[index - 1].label);
      EXPECT_LE(ticks.ticks[index].label.size(), 16U) << ticks.ticks[index].label;
    }
  }
}

TEST(Text, TimesAreExactAndLabelsBeginWithWhatTellsThemApart) {
  EXPECT_EQ(exact_time(1'250'003), "1.250003 ms");
  EXPECT_EQ(exact_time(3'723'500 * kMs), "1 h 2 min 3.5 s");
  EXPECT_EQ(exact_time(-100'000), "-100 us");
  EXPECT_EQ(label_of("void at::(anonymous namespace)::add<at::f<1>>(std::array)", Kind::Kernel),
            "add<at::f<1>>(std::array)");
  EXPECT_EQ(label_of("a/b/model.py(41): forward", Kind::Python), "forward  model.py(41)");
  EXPECT_EQ(label_of("aten::add", Kind::Operator), "aten::add");
  EXPECT_EQ(shown("a\n\u00e9\u00e9", 5), "a\\n\u00e9\u2026");
}

class Tiles : public testing::Test {
 protected:
  int count = 0;
  QCoreApplication application{count, nullptr};
};

TEST_F(Tiles, GiveTheCellsOfOneZoomWithinABudgetAndStandInForEachOther) {
  RandomTrace random(3);
  random.add_events(400'000);
  const Trace trace = random.close(random.now());
  const DocumentPtr document = read_document(random.path());
  const Source row = document->outline.sections.at(0).groups.at(0).rows.at(1);
  constexpr std::size_t kBudget = 600'000;
  TileStore tiles(kBudget);
  tiles.set_document(document, false);
  Viewport view = viewport_of(document->extent);
  for (int attempt = 0; attempt < 60; ++attempt) {
    view.show(random.pick_range());
    ASSERT_TRUE(tiles.prepare({row}, view, std::chrono::seconds(30)));
    std::set<SpanId> drawn;
    for (const auto& [range, tile] : tiles.pieces_of(row, view)) {
      for (const ZoomCell& cell : tile->cells) {
        if (cell.end_ns >= range.start_ns && cell.start_ns < range.end_ns)
          drawn.insert(cell.longest);
      }
    }
    std::set<SpanId> expected;
    for (const ZoomCell& cell : trace
                                    .zoom(LaneId{row.id}, view.visible(),
                                          std::int64_t{1} << shift_for(view.ns_per_pixel()))
                                    .cells)
      expected.insert(cell.longest);
    EXPECT_EQ(drawn, expected);
    EXPECT_LE(tiles.memory_bytes(), kBudget);
    view.zoom(20, 700);
    for (const TileStore::Piece& piece : tiles.pieces_of(row, view)) EXPECT_NE(piece.tile, nullptr);
  }
}

TEST_F(Tiles, SingleOutARareLongSpanOfTheSameName) {
  TestTrace test;
  tree::TrackBuilder& track = test.add_track();
  std::int64_t now = 0;
  for (int span = 0; span < 1'000'000; ++span) {
    track.begin(test.builder().intern("work"), now, 1);
    track.end(1, now += span == 654'321 ? 2000 : 50 + span % 50);
  }
  const TrackId id = track.track().id;
  const Trace trace = test.close(now);
  const Tile tile = read_tile(trace, {{.id = store::number(trace.lanes(id).at(0).id)},
                                      shift_for(static_cast<double>(now) / 500)});
  EXPECT_EQ(
      std::ranges::count_if(
          tile.cells, [&](const ZoomCell& cell) { return cell.longest_ns >= tile.outlier_ns; }),
      1);
}

}  // namespace
}  // namespace prof::test
