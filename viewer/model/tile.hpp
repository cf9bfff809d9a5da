// A piece of one row of the timeline, at one resolution.
#pragma once

#include <prof/memory_report.hpp>

#include <QString>

#include <cstdint>
#include <vector>

#include "viewer/model/outline.hpp"

namespace prof::viewer {

struct TileKey {
  static constexpr unsigned kCellBits = 9;

  Source source;
  unsigned shift = 0;  // a cell is 2^shift ns
  std::int64_t index = 0;

  [[nodiscard]] TimeRange range() const {
    return {index << (shift + kCellBits), (index + 1) << (shift + kCellBits)};
  }
  auto operator<=>(const TileKey&) const = default;
};

// The finest at which a cell is at least a pixel wide.
unsigned shift_for(double ns_per_pixel);
// The tiles that `range` lies in.
std::vector<TileKey> tiles_of(const Source& source, TimeRange range, unsigned shift);

struct Tile {
  struct Name : Zoom::Name {
    QString label;
    std::uint32_t hash = 0;  // the same in every run, for its colour
  };

  std::vector<ZoomCell> cells;
  std::vector<Name> names;
  // A span this long is far longer than the others that are merged here.
  std::int64_t outlier_ns = INT64_MAX;
  std::vector<MemoryLevel> levels;  // of an allocator, in place of cells
  bool is_damaged = false;          // it could not be read

  [[nodiscard]] std::size_t memory_bytes() const;
};

std::uint32_t hash_of_name(std::string_view name);
Tile read_tile(const Trace& trace, const TileKey& key);

}  // namespace prof::viewer
