#include <gmock/gmock.h>

#include <set>

#include "collector/tree/block_table.hpp"
#include "memstats/model/cover.hpp"
#include "memstats/model/fit.hpp"
#include "tests/support/plain_memory.hpp"

namespace prof::test {
namespace {

using namespace memstats;
using testing::ElementsAre;

struct NoHooks {
  void reserved(std::uint64_t, std::uint64_t) const {}
  void resized(std::uint64_t, std::uint64_t) const {}
  void released(std::uint64_t) const {}
  void allocated(std::uint64_t, std::uint64_t) const {}
  void freed(std::uint64_t) const {}
};

PlainMemory random_memory(std::mt19937_64& random) {
  PlainMemory plain;
  for (std::uint64_t steps = random() % 300; steps > 0; --steps)
    plain.take_random_step(random, "", NoHooks());
  return plain;
}

// A block's index is its address.
BlockMap map_of(const PlainMemory& plain, std::mt19937_64& random) {
  std::vector<Segment> segments;
  std::vector<UsedBlock> blocks;
  for (const auto& [base, bytes] : plain.segments) segments.push_back({base, bytes});
  for (const auto& [address, block] : plain.blocks)
    blocks.push_back({address, block.bytes, static_cast<std::uint32_t>(address)});
  std::ranges::shuffle(blocks, random);
  return {segments, blocks};
}

std::uint64_t bytes_within(const PlainMemory& plain, std::uint64_t start, std::uint64_t end) {
  std::uint64_t sum = 0;
  for (const auto& [address, block] : plain.blocks)
    sum += address < end && address + block.bytes > start ? block.bytes : 0;
  return sum;
}

// Every place that the request could go, or failing that every set of segments.
std::uint64_t plain_cheapest(const PlainMemory& plain, std::uint64_t request) {
  std::uint64_t best = UINT64_MAX;
  for (const auto& [base, bytes] : plain.segments) {
    for (std::uint64_t at = base; at + request <= base + bytes; ++at)
      best = std::min(best, bytes_within(plain, at, at + request));
  }
  if (best != UINT64_MAX) return best;
  for (unsigned set = 0; set < 1U << plain.segments.size(); ++set) {
    std::uint64_t size = 0;
    std::uint64_t cost = 0;
    for (unsigned bit = 1; const auto& [base, bytes] : plain.segments) {
      if ((set & std::exchange(bit, bit * 2)) == 0) continue;
      size += bytes;
      cost += bytes_within(plain, base, base + bytes);
    }
    if (size >= request) best = std::min(best, cost);
  }
  return best;
}

TEST(BlockMap, AgreesWithAPlainModel) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    std::mt19937_64 random(seed);
    const PlainMemory plain = random_memory(random);
    const BlockMap map = map_of(plain, random);
    std::vector<PlainPiece> pieces;
    for (const Piece& piece : map.pieces())
      pieces.push_back({piece.address, piece.bytes, piece.is_free()});
    ASSERT_EQ(pieces, plain.pieces()) << seed;
    ASSERT_EQ(map.largest_free_bytes(), plain.largest_free());
    ASSERT_EQ(map.free_bytes(), plain.reserved() - plain.allocated());
  }
}

TEST(Blame, IsTheCheapestSetThatLetsTheRequestFit) {
  std::map<Blame::Way, int> ways;
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    std::mt19937_64 random(seed);
    PlainMemory plain = random_memory(random);
    const BlockMap map = map_of(plain, random);
    if (map.free_bytes() == 0) continue;
    const std::uint64_t request = 1 + random() % std::min<std::uint64_t>(map.free_bytes(), 900);
    const std::uint64_t expected = plain_cheapest(plain, request);
    const Blame blame = cheapest_blame(map, {.bytes = request});
    std::uint64_t bytes = 0;
    for (const std::uint32_t address : blame.blocks)
      bytes += plain.blocks.extract(address).mapped().bytes;
    ASSERT_EQ(bytes, expected) << seed;
    ASSERT_EQ(plain_cheapest(plain, request), 0U) << seed;
    ++ways[blame.way];
  }
  EXPECT_THAT(ways, testing::AllOf(testing::SizeIs(3),
                                   testing::Each(testing::Pair(testing::_, testing::Gt(20)))));
}

TEST(Blame, KeepsToTheRequestsPoolAndStream) {
  const BlockMap map({{0, 100, "small"}, {100, 100, "large", 1}, {200, 100, "large", 2}},
                     {{40, 1, 0}, {140, 5, 1}, {240, 9, 2}});
  EXPECT_THAT(cheapest_blame(map, {80}).blocks, ElementsAre(0));
  EXPECT_THAT(cheapest_blame(map, {80, {"large"}}).blocks, ElementsAre(1));
  EXPECT_THAT(cheapest_blame(map, {80, {"large", 2}}).blocks, ElementsAre(2));
  const BlockMap pinned({{0, 10'000}, {20'000, 5000}, {30'000, 5000}},
                        {{0, 9500, 0}, {20'000, 1, 1}, {30'000, 1, 2}});
  EXPECT_THAT(cheapest_blame(pinned, {8000}).blocks, ElementsAre(1, 2));
  // With room for 60 more, releasing one segment is enough.
  EXPECT_THAT(cheapest_blame(map, {150, {}, 360}).blocks, ElementsAre(0));
  EXPECT_THAT(cheapest_blame(map, {150}).blocks, ElementsAre(0, 1));
}

TEST(Cover, EndsOnAHardCaseWithAnAnswer) {
  std::mt19937_64 random(1);
  std::vector<CoverItem> items(5000);
  for (CoverItem& item : items) item.cost = item.size = 2 * (1'000'000 + random() % 1'000'000);
  std::uint64_t size = 0;
  for (const std::size_t index : cheapest_cover(items, 3'000'000'001)) size += items[index].size;
  EXPECT_THAT(size, testing::AllOf(testing::Gt(3'000'000'000U), testing::Lt(3'004'000'001U)));
}

TEST(BlockTable, FindsAnOverlapWheneverThereIsOne) {
  for (const std::uint64_t space : {2'000U, 3'000'000U}) {
    std::mt19937_64 random(space);
    tree::BlockTable table(true);
    PlainMemory plain;
    int overlaps = 0;
    for (int step = 0; step < 100'000; ++step) {
      const std::uint64_t address = random() % space;
      const std::uint64_t bytes = 1 + random() % (space / 100);
      tree::BlockTable::Place* place = table.find(address);
      ASSERT_EQ(place != nullptr && place->is_live(), plain.blocks.contains(address));
      const auto next = plain.blocks.lower_bound(address);
      if (next != plain.blocks.end() && (next->first == address || random() % 3 == 0)) {
        table.remove(*table.find(next->first), 0, {});
        plain.blocks.erase(next);
        continue;
      }
      const store::MemoryRow* overlapped = nullptr;
      place = &table.add(place, address, bytes, overlapped);
      place->row = {.address = address, .bytes = bytes};
      ASSERT_EQ(overlapped == nullptr, plain.is_free(address, bytes)) << step;
      if (overlapped == nullptr) {
        plain.blocks[address] = {bytes};
        continue;
      }
      ASSERT_TRUE(plain.blocks.contains(overlapped->address));
      table.remove(*place, 0, {});
      ++overlaps;
    }
    EXPECT_EQ(table.live_count(), plain.blocks.size());
    EXPECT_GT(overlaps, 1000);
  }
}

}  // namespace
}  // namespace prof::test
