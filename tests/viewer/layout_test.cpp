// Where tracks, flames and segments go.
#include <gmock/gmock.h>

#include "tests/viewer/known_trace.hpp"
#include "viewer/model/block_layout.hpp"
#include "viewer/model/flame.hpp"
#include "viewer/model/track_list.hpp"

namespace prof::test {
namespace {

using namespace viewer;
using testing::ElementsAre;

std::vector<std::string> titles_in(const TrackList& list, bool pinned) {
  std::vector<std::string> titles;
  for (const TrackList::Entry& entry : list.entries_between(pinned, 0, list.height(pinned)))
    titles.push_back(
        (entry.group != nullptr ? entry.group->title : entry.section->title).toStdString());
  return titles;
}

TEST(TrackList, FoldsPinsAndFilters) {
  const KnownTrace known;
  const auto outline = std::make_shared<Outline>(read_outline(Trace::open(known.path())));
  const Section& section = outline->sections.at(0);
  const SpanRecord launch = known.span("launch", 0);
  TrackList list(10);
  list.set_outline(outline);
  const auto top_of_launch = [&] {
    return list.place_of(launch.track, launch.lane).value_or(TrackList::Place{.top = -1}).top;
  };
  EXPECT_THAT(titles_in(list, false),
              ElementsAre("test (7)", "pool", "stream 7", "main", "loader"));
  const int open = top_of_launch();
  const TrackList::Entry& main = list.entries_between(false, open, open + 1).front();
  EXPECT_EQ(list.rows_between(main, open, open + 1).at(0).source.id, store::number(launch.lane));

  list.toggle_fold(main.key());
  EXPECT_EQ(top_of_launch(), open - 20);
  list.toggle_fold(section.key);
  EXPECT_THAT(titles_in(list, false), ElementsAre("test (7)"));
  list.unfold(launch.track);
  EXPECT_EQ(top_of_launch(), open);

  list.toggle_pin(section.groups.at(1).key);
  list.set_filter(" LOAD");
  list.set_outline(std::make_shared<Outline>(*outline));
  EXPECT_THAT(titles_in(list, true), ElementsAre("stream 7"));
  EXPECT_THAT(titles_in(list, false), ElementsAre("test (7)", "loader"));
  EXPECT_EQ(top_of_launch(), -1);
}

std::vector<std::string> boxes_of(const CallTree& tree, Measure measure) {
  std::vector<std::string> boxes;
  const Flame flame(tree, measure);
  for (std::size_t depth = 0; depth < flame.levels().size(); ++depth) {
    for (const Flame::Box& box : flame.levels()[depth]) {
      EXPECT_EQ(flame.box_at(depth, box.start + box.width / 2), &box);
      boxes.push_back(tree.nodes[box.node].name.substr(0, 7) + ' ' +
                      std::to_string(box.weight / kMs));
    }
  }
  return boxes;
}

TEST(Flame, KeepsHostAndDeviceTimeApart) {
  const KnownTrace known;
  const CallTree tree = call_tree(Trace::open(known.path()).window({600 * kMs, 700 * kMs}));
  EXPECT_THAT(boxes_of(tree, Measure::HostTime),
              ElementsAre("forever 100", "forward 50", "matmul 20", "launch 10"));
  EXPECT_THAT(boxes_of(tree, Measure::DeviceTime),
              ElementsAre("forward 20", "matmul 20", "launch 20", "void op 20"));
  EXPECT_EQ(Flame(tree, Measure::AllocatedBytes).width(), 100);
}

TEST(BlockLayout, GivesEveryByteOnePlaceAndFindsItAgain) {
  std::mt19937_64 random(1);
  for (int attempt = 0; attempt < 40; ++attempt) {
    std::vector<TracedSegment> segments(1 + random() % (attempt % 2 == 0 ? 12 : 3000));
    for (std::uint64_t address = 1 << 20; TracedSegment& segment : segments) {
      segment = {.address = address, .bytes = std::uint64_t{4096} << random() % 22};
      address += segment.bytes + random() % 2 * 4096;
    }
    const BlockLayout layout(segments, 900, 20, attempt % 5 == 0 ? 7 : 1);
    if (segments.size() <= 12 && attempt % 5 != 0) {
      EXPECT_LE(layout.lines(), 20);
    }
    std::vector<std::uint64_t> covered(segments.size());
    for (const BlockLayout::Strip& strip : layout.strips_between(0, layout.lines())) {
      ASSERT_EQ(strip.address, segments[strip.segment].address + covered[strip.segment]);
      covered[strip.segment] += strip.bytes;
      ASSERT_LE(strip.x + strip.width, 900.01);
      const double middle = strip.x + strip.width / 2;
      ASSERT_EQ(layout.strip_at(strip.line, middle), &strip);
      ASSERT_EQ(layout.strip_of(strip.address_at(middle)), &strip);
    }
    EXPECT_TRUE(std::ranges::equal(covered, segments, {}, {}, &TracedSegment::bytes));
  }
}

}  // namespace
}  // namespace prof::test
