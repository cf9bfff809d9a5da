#include "memstats/model/block_map.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

namespace prof::memstats {
namespace {

constexpr std::uint64_t kLargestSmallBytes = 1 << 20;

void count(prof_block_tally& tally, std::uint64_t bytes) {
  ++tally.count;
  tally.bytes += bytes;
  tally.largest_bytes = std::max(tally.largest_bytes, bytes);
  const auto bucket = static_cast<std::size_t>(bytes == 0 ? 0 : std::bit_width(bytes - 1));
  ++tally.histogram[std::min(bucket, std::size(tally.histogram) - 1)];
}

}  // namespace

BlockMap::BlockMap(std::vector<Segment> segments, std::vector<UsedBlock> blocks)
    : segments_(std::move(segments)) {
  std::ranges::sort(segments_, {}, &Segment::address);
  std::ranges::sort(blocks, {}, &UsedBlock::address);
  pieces_.reserve(blocks.size() + segments_.size());
  auto block = blocks.begin();
  std::uint64_t covered = 0;  // all below this is in some piece, or in no segment
  const auto add_block = [&](std::uint32_t segment) {
    pieces_.push_back({block->address, block->bytes, segment, block->index, block->is_movable});
    covered = std::max(covered, end_of(block->address, block->bytes));
    ++block;
  };
  for (std::uint32_t index = 0; index < segments_.size(); ++index) {
    const Segment& segment = segments_[index];
    const auto add_free_until = [&](std::uint64_t end) {
      const std::uint64_t start = std::max(covered, segment.address);
      if (start < end)
        pieces_.push_back({.address = start, .bytes = end - start, .segment = index});
      covered = std::max(covered, end);
    };
    while (block != blocks.end() && block->address < segment.address) add_block(Piece::kNone);
    const std::size_t first = pieces_.size();
    const std::uint64_t end = end_of(segment.address, segment.bytes);
    while (block != blocks.end() && block->address < end) {
      add_free_until(block->address);
      add_block(index);
    }
    add_free_until(end);
    extents_.emplace_back(first, pieces_.size() - first);
  }
  while (block != blocks.end()) add_block(Piece::kNone);
}

const Segment& BlockMap::segment_of(const Piece& piece) const {
  static const Segment kOutside;
  return piece.segment != Piece::kNone ? segments_[piece.segment] : kOutside;
}

bool BlockMap::passes(const Piece& piece, prof_block_filter filter,
                      const PoolChoice& choice) const {
  const Segment& segment = segment_of(piece);
  if (!choice.allows(segment)) return false;
  if (filter == PROF_BLOCKS_ALL) return true;
  if (filter == PROF_BLOCKS_USED || filter == PROF_BLOCKS_FREE)
    return piece.is_free() == (filter == PROF_BLOCKS_FREE);
  const bool is_large =
      segment.pool == "large" || (segment.pool != "small" && piece.bytes > kLargestSmallBytes);
  return is_large == (filter == PROF_BLOCKS_LARGE);
}

std::vector<std::uint64_t> BlockMap::free_sizes(const PoolChoice& choice) const {
  std::vector<std::uint64_t> sizes;
  for (const Piece& piece : pieces_) {
    if (piece.is_free() && choice.allows(segment_of(piece))) sizes.push_back(piece.bytes);
  }
  return sizes;
}

std::uint64_t BlockMap::free_bytes(const PoolChoice& choice) const {
  return largest_free_bytes(choice, SIZE_MAX);
}

std::uint64_t BlockMap::largest_free_bytes(const PoolChoice& choice, std::size_t count) const {
  std::vector<std::uint64_t> sizes = free_sizes(choice);
  const auto last = sizes.begin() + static_cast<std::ptrdiff_t>(std::min(count, sizes.size()));
  std::ranges::nth_element(sizes, last, std::greater());
  return std::accumulate(sizes.begin(), last, std::uint64_t{0});
}

std::uint64_t BlockMap::reserved_bytes() const {
  std::uint64_t bytes = 0;
  for (const Segment& segment : segments_) bytes += segment.bytes;
  for (const Piece& piece : pieces_) bytes += piece.segment == Piece::kNone ? piece.bytes : 0;
  return bytes;
}

std::vector<prof_pool_report> BlockMap::report() const {
  std::map<std::string_view, prof_pool_report> by_pool;
  const auto add = [&](std::string_view pool, std::span<const Piece> pieces) -> prof_pool_report& {
    prof_pool_report& report = by_pool[pool];
    for (const Piece& piece : pieces)
      count(piece.is_free() ? report.free : report.used, piece.bytes);
    return report;
  };
  for (std::size_t segment = 0; segment < segments_.size(); ++segment)
    ++add(segments_[segment].pool, pieces_of(segment)).segments;
  for (const Piece& piece : pieces_) {
    if (piece.segment == Piece::kNone) add({}, {&piece, 1});
  }

  std::vector<prof_pool_report> reports;
  for (auto& [pool, report] : by_pool) {
    pool.copy(report.pool, sizeof report.pool - 1);
    report.blocks = report.used.count + report.free.count;
    report.bytes = report.used.bytes + report.free.bytes;
    report.fragmentation = fragmentation(report.free.largest_bytes, report.free.bytes);
    reports.push_back(report);
  }
  return reports;
}

double fragmentation(std::uint64_t largest_free_bytes, std::uint64_t free_bytes) {
  if (free_bytes == 0) return 0;
  return 1 - static_cast<double>(largest_free_bytes) / static_cast<double>(free_bytes);
}

}  // namespace prof::memstats
