// An allocator's memory at one moment, for live queries and stored traces alike.
#pragma once

#include <prof/memory_types.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace prof::memstats {

// No block ends past the last address, whatever its owner says.
constexpr std::uint64_t end_of(std::uint64_t address, std::uint64_t bytes) {
  return bytes > UINT64_MAX - address ? UINT64_MAX : address + bytes;
}

struct Segment {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::string pool{};
  std::uint64_t stream = 0;
};

struct UsedBlock {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::uint32_t index = 0;  // of the caller's own record of it
  bool is_movable = false;
};

// A used block, or a run of free bytes.
struct Piece {
  static constexpr std::uint32_t kNone = UINT32_MAX;

  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::uint32_t segment = kNone;
  std::uint32_t block = kNone;  // a UsedBlock's index
  bool is_movable = false;

  [[nodiscard]] bool is_free() const { return block == kNone; }
};

// The segments that a request may use. No name is any pool, and stream 0 is any stream.
struct PoolChoice {
  std::string_view name{};
  std::uint64_t stream = 0;

  [[nodiscard]] bool allows(const Segment& segment) const {
    return (name.empty() || name == segment.pool) &&
           (stream == 0 || segment.stream == 0 || stream == segment.stream);
  }
};

class BlockMap {
 public:
  // Either may be in any order, and blocks may overlap or lie outside every segment.
  BlockMap(std::vector<Segment> segments, std::vector<UsedBlock> blocks);

  // Both are in order of address. Segments are never joined, even where they touch.
  [[nodiscard]] const std::vector<Segment>& segments() const { return segments_; }
  [[nodiscard]] const std::vector<Piece>& pieces() const { return pieces_; }
  [[nodiscard]] std::span<const Piece> pieces_of(std::size_t segment) const {
    return std::span(pieces_).subspan(extents_[segment].first, extents_[segment].second);
  }
  // One with no pool and no address for a block outside them all.
  [[nodiscard]] const Segment& segment_of(const Piece& piece) const;

  [[nodiscard]] bool passes(const Piece& piece, prof_block_filter filter,
                            const PoolChoice& choice) const;

  [[nodiscard]] std::vector<std::uint64_t> free_sizes(const PoolChoice& choice = {}) const;
  [[nodiscard]] std::uint64_t free_bytes(const PoolChoice& choice = {}) const;
  // The sum of the `count` largest.
  [[nodiscard]] std::uint64_t largest_free_bytes(const PoolChoice& choice = {},
                                                 std::size_t count = 1) const;
  // With the blocks that are in no segment.
  [[nodiscard]] std::uint64_t reserved_bytes() const;

  // In order of name.
  [[nodiscard]] std::vector<prof_pool_report> report() const;

 private:
  std::vector<Segment> segments_;
  std::vector<Piece> pieces_;
  std::vector<std::pair<std::size_t, std::size_t>> extents_;  // of each segment: first, count
};

// 1 - largest / total, and 0 with nothing free.
double fragmentation(std::uint64_t largest_free_bytes, std::uint64_t free_bytes);

}  // namespace prof::memstats
