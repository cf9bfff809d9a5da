#pragma once

#include <prof/memory_report.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace prof::viewer {

// Segments flow like words, in order of address, and one that is longer than a line wraps. All
// have one scale, except that none is too small to see.
class BlockLayout {
 public:
  // The part of a segment that is on one line.
  struct Strip {
    std::size_t segment = 0;
    int line = 0;
    double x = 0;
    double width = 0;
    std::uint64_t address = 0;
    std::uint64_t bytes = 0;

    [[nodiscard]] double x_of(std::uint64_t at) const;
    [[nodiscard]] std::uint64_t address_at(double position) const;
  };

  static constexpr double kSmallest = 5;  // pixels, for a segment

  BlockLayout() = default;
  // In `lines` lines if the smallest size allows. `zoom` stretches the scale beyond that.
  BlockLayout(const std::vector<TracedSegment>& segments, double width, int lines, double zoom);

  [[nodiscard]] int lines() const { return strips_.empty() ? 0 : strips_.back().line + 1; }
  [[nodiscard]] std::span<const Strip> strips_between(int first_line, int end_line) const;
  [[nodiscard]] const Strip* strip_at(int line, double x) const;
  [[nodiscard]] const Strip* strip_of(std::uint64_t address) const;

 private:
  void flow(const std::vector<TracedSegment>& segments, double width, double smallest,
            double pixels_per_byte);

  std::vector<Strip> strips_;
};

// An allocator's blocks at an instant, in order of address, ready to draw.
struct BlockPicture {
  MemoryBlocks blocks;  // a block that is in no segment has one of its own
  // Bytes of which a trace knows only the total have the last address. They are drawn before it.
  std::uint64_t unplaced_from = UINT64_MAX;
  std::vector<std::size_t> owner_of_site;  // an index into the owners, or past them

  // A used block or a free run. Null in one that is too small to be listed.
  [[nodiscard]] const TracedBlock* block_at(std::uint64_t address) const;
};

// Of very many blocks it keeps the largest, and the segments' cells stand for the rest. `failure`
// may be null.
BlockPicture read_block_picture(const Trace& trace, AllocatorId allocator,
                                std::optional<std::int64_t> sequence,
                                const std::vector<std::string>& owners,
                                const MemoryFailure* failure);

}  // namespace prof::viewer
