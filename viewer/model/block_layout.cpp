#include "viewer/model/block_layout.hpp"

#include <algorithm>
#include <cmath>

namespace prof::viewer {
namespace {

constexpr std::size_t kMostBlocks = 60'000;
constexpr std::size_t kCells = 1 << 18;

void add_loose_segments(MemoryBlocks& map) {
  std::ranges::sort(map.segments, {}, &TracedSegment::address);
  const auto reported = std::ssize(map.segments);
  for (const TracedBlock& block : map.blocks) {
    const auto after =
        std::ranges::upper_bound(map.segments.begin(), map.segments.begin() + reported,
                                 block.address, {}, &TracedSegment::address);
    if (after == map.segments.begin() || block.address - after[-1].address >= after[-1].bytes)
      map.segments.push_back(
          {.address = block.address, .bytes = block.bytes, .used_bytes = block.bytes});
  }
  std::ranges::inplace_merge(map.segments, map.segments.begin() + reported, {},
                             &TracedSegment::address);
}

}  // namespace

double BlockLayout::Strip::x_of(std::uint64_t at) const {
  if (at <= address) return x;
  if (at - address >= bytes) return x + width;
  return x + width * static_cast<double>(at - address) / static_cast<double>(bytes);
}

std::uint64_t BlockLayout::Strip::address_at(double position) const {
  const double share = std::clamp((position - x) / width, 0.0, 1 - 1e-12);
  return address + static_cast<std::uint64_t>(share * static_cast<double>(bytes));
}

BlockLayout::BlockLayout(const std::vector<TracedSegment>& segments, double width, int lines,
                         double zoom) {
  double bytes = 1;
  double largest = 1;
  for (const TracedSegment& segment : segments) {
    bytes += static_cast<double>(segment.bytes);
    largest = std::max(largest, static_cast<double>(segment.bytes));
  }
  const double area = width * std::max(lines, 1);
  const double smallest =
      std::clamp(area / 4 / static_cast<double>(segments.size() + 1), kSmallest, 48.0);
  // Whole segments are easier to read, where that leaves no more than half of the room unused.
  double scale = area / bytes;
  if (largest * scale < 2 * width) scale = std::min(scale, width / largest);
  // The ends of lines and the small segments take room, so it shrinks until all fit.
  constexpr int kAttempts = 24;
  for (int attempt = 0; attempt < kAttempts; ++attempt, scale *= 0.92) {
    flow(segments, width, smallest, scale);
    if (this->lines() <= lines || largest * scale < 8 * smallest) break;
  }
  if (zoom != 1) flow(segments, width, std::min(smallest * zoom, width), scale * zoom);
}

void BlockLayout::flow(const std::vector<TracedSegment>& segments, double width, double smallest,
                       double pixels_per_byte) {
  strips_.clear();
  int line = 0;
  double x = 0;
  for (std::size_t index = 0; index < segments.size(); ++index) {
    const TracedSegment& segment = segments[index];
    const double length = std::max(static_cast<double>(segment.bytes) * pixels_per_byte, smallest);
    if (x > 0 && x + (length <= width + 0.5 ? length : smallest) > width) {
      ++line;
      x = 0;
    }
    std::uint64_t offset = 0;
    for (double done = 0;; ++line, x = 0) {
      const double part = std::min(length - done, width - x);
      done += part;
      const bool is_last = done >= length - 0.5;
      const std::uint64_t end =
          is_last ? segment.bytes
                  : static_cast<std::uint64_t>(static_cast<double>(segment.bytes) * done / length);
      strips_.push_back({index, line, x, part, segment.address + offset, end - offset});
      offset = end;
      if (!is_last) continue;
      x += part + std::min(kSmallest, smallest / 2);
      break;
    }
  }
}

std::span<const BlockLayout::Strip> BlockLayout::strips_between(int first_line,
                                                                int end_line) const {
  return {std::ranges::lower_bound(strips_, first_line, {}, &Strip::line),
          std::ranges::lower_bound(strips_, std::max(first_line, end_line), {}, &Strip::line)};
}

const BlockLayout::Strip* BlockLayout::strip_at(int line, double x) const {
  for (const Strip& strip : strips_between(line, line + 1)) {
    if (x >= strip.x && x <= strip.x + strip.width) return &strip;
  }
  return nullptr;
}

const BlockLayout::Strip* BlockLayout::strip_of(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(strips_, address, {}, &Strip::address);
  return after != strips_.begin() ? &after[-1] : nullptr;
}

const TracedBlock* BlockPicture::block_at(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(blocks.blocks, address, {}, &TracedBlock::address);
  if (after == blocks.blocks.begin()) return nullptr;
  return address - after[-1].address < std::max<std::uint64_t>(after[-1].bytes, 1) ? &after[-1]
                                                                                   : nullptr;
}

BlockPicture read_block_picture(const Trace& trace, AllocatorId allocator,
                                std::optional<std::int64_t> sequence,
                                const std::vector<std::string>& owners,
                                const MemoryFailure* failure) {
  BlockPicture picture{.blocks = memory_blocks(trace, allocator,
                                               {.sequence = sequence,
                                                .largest_first = true,
                                                .top = kMostBlocks,
                                                .failure = failure,
                                                .has_whole_stacks = false,
                                                .cells = kCells})};
  MemoryBlocks& map = picture.blocks;
  for (TracedBlock& block : map.blocks) {
    if (block.address == UINT64_MAX) picture.unplaced_from = block.address -= block.bytes;
  }
  std::ranges::sort(map.blocks, {}, &TracedBlock::address);
  add_loose_segments(map);
  for (const Site& site : map.sites) {
    picture.owner_of_site.push_back(
        static_cast<std::size_t>(std::ranges::find(owners, site.owner()) - owners.begin()));
  }
  return picture;
}

}  // namespace prof::viewer
