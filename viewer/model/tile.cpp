#include "viewer/model/tile.hpp"

#include <prof/stacks.hpp>

#include <algorithm>
#include <bit>
#include <cmath>

#include "collector/base/json_report.hpp"
#include "tracer/wire/hash.hpp"
#include "viewer/model/text.hpp"

namespace prof::viewer {
namespace {

constexpr std::size_t kLabelBytes = 160;
constexpr unsigned kCoarsestShift = 61 - TileKey::kCellBits;

std::int64_t outlier_among(const std::vector<ZoomCell>& cells) {
  constexpr std::int64_t kFewestMerged = 4;
  constexpr std::int64_t kFactor = 6;
  if (std::ranges::count_if(cells, [](const ZoomCell& cell) { return cell.count > 1; }) <
      kFewestMerged)
    return INT64_MAX;
  std::vector<std::int64_t> longest(cells.size());
  std::ranges::transform(cells, longest.begin(), &ZoomCell::longest_ns);
  const auto usual = longest.begin() + std::ssize(longest) * 9 / 10 - 1;
  std::ranges::nth_element(longest, usual);
  return std::clamp<std::int64_t>(*usual, 1, INT64_MAX / kFactor) * kFactor;
}

// All steps have one name, and their number is an argument.
void number_steps(const Trace& trace, const TileKey& key, Tile& tile) {
  constexpr std::int64_t kFewestCellsForALabel = 12;
  for (ZoomCell& cell : tile.cells) {
    if (cell.count > 1 || cell.longest_ns >> key.shift < kFewestCellsForALabel) continue;
    trace.for_each_span({.id = cell.longest}, [&](const Span& step) {
      const Json args = Json::parse(step.args, nullptr, false);
      if (!args.contains("step")) return;
      Tile::Name name = tile.names[cell.name];
      name.label = shown(dump(args["step"]), kLabelBytes);
      cell.name = static_cast<std::uint32_t>(tile.names.size());
      tile.names.push_back(std::move(name));
    });
  }
}

std::vector<MemoryLevel> read_levels(const Trace& trace, const TileKey& key) {
  const Trace window = trace.window(key.range());
  const TimeRange extent = window.extent();
  const std::int64_t stretch_ns = std::int64_t{2} << key.shift;
  return memory_timeline(
      window, AllocatorId{key.source.id},
      static_cast<std::size_t>((extent.end_ns - extent.start_ns - 1) / stretch_ns + 1),
      4 * stretch_ns);
}

}  // namespace

unsigned shift_for(double ns_per_pixel) {
  const auto resolution = static_cast<std::uint64_t>(std::ceil(ns_per_pixel));
  return std::min(static_cast<unsigned>(std::bit_width(resolution - 1)), kCoarsestShift);
}

std::vector<TileKey> tiles_of(const Source& source, TimeRange range, unsigned shift) {
  std::vector<TileKey> keys;
  const unsigned bits = shift + TileKey::kCellBits;
  for (std::int64_t index = std::max<std::int64_t>(range.start_ns, 0) >> bits;
       index <= (range.end_ns - 1) >> bits; ++index) {
    keys.push_back({source, shift, index});
  }
  return keys;
}

std::uint32_t hash_of_name(std::string_view name) {
  return static_cast<std::uint32_t>(XXH3_64bits(name.data(), name.size()));
}

std::size_t Tile::memory_bytes() const {
  std::size_t bytes = sizeof(Tile) + cells.capacity() * sizeof(ZoomCell) +
                      levels.capacity() * sizeof(MemoryLevel) + names.capacity() * sizeof(Name);
  for (const Name& name : names)
    bytes += name.text.size() + 2 * static_cast<std::size_t>(name.label.size()) + 48;
  return bytes;
}

Tile read_tile(const Trace& trace, const TileKey& key) {
  if (key.source.type == Source::Type::Memory) return {.levels = read_levels(trace, key)};
  const std::int64_t resolution = std::int64_t{1} << key.shift;
  Zoom zoom = key.source.type == Source::Type::Samples
                  ? zoom_samples(trace, key.source.track, key.range(), resolution)
                  : trace.zoom(LaneId{key.source.id}, key.range(), resolution);
  Tile tile{.cells = std::move(zoom.cells)};
  tile.names.reserve(zoom.names.size());
  for (Zoom::Name& name : zoom.names) {
    QString label = shown(label_of(name.text, name.kind), kLabelBytes);
    const std::uint32_t hash = hash_of_name(name.text);
    tile.names.push_back({std::move(name), std::move(label), hash});
  }
  tile.outlier_ns = outlier_among(tile.cells);
  if (key.source.type == Source::Type::Steps) number_steps(trace, key, tile);
  return tile;
}

}  // namespace prof::viewer
