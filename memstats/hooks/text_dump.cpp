#include "memstats/hooks/text_dump.hpp"

#include <charconv>
#include <cmath>
#include <utility>

namespace prof::memstats {
namespace {

using std::to_string;

std::string hex(std::uint64_t number) {
  std::array<char, 16> digits{};
  return "0x" +
         std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), number, 16).ptr);
}

std::string describe(const prof_block_tally& tally) {
  return to_string(tally.bytes) + " bytes in " + to_string(tally.count) + ", largest " +
         to_string(tally.largest_bytes);
}

}  // namespace

std::string dump_as_text(const Tracker& tracker, const Inventory& inventory, const BlockMap& map) {
  const prof_memory_stats stats = tracker.stats();
  std::string text = std::string(tracker.name().view()) + " (" + tracker.place().name.c_str() +
                     "): allocated " + to_string(stats.allocated_bytes) + ", peak " +
                     to_string(stats.peak_allocated_bytes) + "; reserved " +
                     to_string(stats.reserved_bytes) + ", peak " +
                     to_string(stats.peak_reserved_bytes) + "\n";
  for (const prof_pool_report& report : map.report()) {
    text += std::string("pool '") + report.pool + "': used " + describe(report.used) + "; free " +
            describe(report.free) + "; fragmentation " +
            to_string(std::lround(100 * report.fragmentation)) + "%\n";
  }
  std::uint32_t segment = Piece::kNone;
  for (const Piece& piece : map.pieces()) {
    const prof_block block = inventory.describe(map, piece);
    if (std::exchange(segment, piece.segment) != piece.segment && piece.segment != Piece::kNone) {
      text += "segment " + hex(block.segment) + " " + to_string(map.segment_of(piece).bytes) +
              (block.pool[0] != '\0' ? " " : "") + block.pool + "\n";
    }
    text += (piece.segment != Piece::kNone ? "  " : "") + hex(block.address) + " " +
            to_string(block.bytes) + (piece.is_free() ? " free" : " used") +
            (block.tag[0] != '\0' ? " " : "") + block.tag + "\n";
  }
  return text;
}

}  // namespace prof::memstats
