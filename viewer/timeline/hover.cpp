#include "viewer/timeline/hover.hpp"

#include <fmt/format.h>

#include "collector/base/units.hpp"
#include "collector/phrases/phrases.hpp"
#include "viewer/model/text.hpp"

namespace prof::viewer {
namespace {

// The last that starts by `time`, or null.
template <class Item>
const Item* holding(Pieces pieces, std::vector<Item> Tile::* items, std::int64_t time) {
  for (const auto& [range, tile] : pieces) {
    if (tile == nullptr || !range.overlaps(time, time)) continue;
    const auto after = std::ranges::upper_bound(tile->*items, time, {}, &Item::start_ns);
    if (after != (tile->*items).begin()) return &after[-1];
  }
  return nullptr;
}

QStringList describe_counter(const ZoomCell& cell, std::int64_t time, double ns_per_pixel,
                             const QString& title) {
  const std::string name = title.toStdString();
  if (cell.lowest == cell.highest || static_cast<double>(time - cell.end_ns) > ns_per_pixel)
    return {title, shown(counter_value(name, cell.last))};
  return {title,
          shown(fmt::format("{} to {}, in {}", counter_value(name, cell.lowest),
                            counter_value(name, cell.highest), count_of(cell.count, "sample")))};
}

QStringList describe_span(Source::Type type, const Hit& hit) {
  const ZoomCell& cell = *hit.cell;
  const std::string duration = format_duration(cell.longest_ns);
  QStringList lines{shown(hit.name->text, 400)};
  if (hit.name->kind == Kind::Kernel) lines = {hit.name->label};
  if (type == Source::Type::Steps && lines.front() != hit.name->label)
    lines = {"step " + hit.name->label};
  if (type == Source::Type::Samples) {
    lines << shown(fmt::format("CPU samples: about {}{}", format_duration(cell.busy_ns),
                               cell.count > 1 ? ", not all in this function" : ""));
  } else if (type == Source::Type::Instants) {
    lines << shown(cell.count == 1 ? "at " + exact_time(cell.start_ns)
                                   : "the first of " + count_of(cell.count, "instant") + " here");
  } else if (cell.count == 1) {
    lines << shown(fmt::format("{}, {}", duration, to_string(hit.name->kind)));
  } else {
    lines << shown(
        fmt::format("{}, the longest of {} here", duration, count_of(cell.count, "span")));
  }
  if (cell.has_unfinished) lines << "A span here had not ended when the trace did";
  if (cell.has_stall) lines << "The thread waited for prof's collector here";
  return lines;
}

}  // namespace

Hit hit_at(Pieces pieces, const Viewport& viewport, double x) {
  constexpr double kReach = 3;
  Hit best;
  std::tuple<int, std::int64_t> best_rank;
  for_each_cell(pieces, [&](const Tile& tile, const ZoomCell& cell) {
    const double left = viewport.x_of(cell.start_ns);
    const double right = std::max(viewport.x_of(cell.end_ns), left + 1);
    if (x < left - kReach || x > right + kReach) return;
    const bool is_under = x >= left && x < right;
    const bool is_wide = right - left > 2 * kReach;
    const std::tuple rank(is_wide ? (is_under ? 3 : 1) : 2, cell.longest_ns);
    if (rank <= best_rank) return;
    best_rank = rank;
    best = {&cell, &tile.names[cell.name]};
  });
  return best;
}

QStringList describe_at(Source::Type type, Pieces pieces, const Viewport& viewport, double x,
                        const QString& title) {
  const std::int64_t time = viewport.time_at(x);
  if (type == Source::Type::Counter) {
    const ZoomCell* cell = holding(pieces, &Tile::cells, time);
    return cell != nullptr ? describe_counter(*cell, time, viewport.ns_per_pixel(), title)
                           : QStringList();
  }
  if (type == Source::Type::Memory) {
    const MemoryLevel* level = holding(pieces, &Tile::levels, time);
    if (level == nullptr) return {};
    return {title, shown(format_size(level->allocated_bytes) + " allocated"),
            shown(format_size(level->reserved_bytes) + " reserved")};
  }
  const Hit hit = hit_at(pieces, viewport, x);
  return hit.cell != nullptr ? describe_span(type, hit) : QStringList();
}

QStringList describe(const Process& process) {
  return {shown(process.command, 400),
          shown(fmt::format("pid {}, {}, {}", process.pid,
                            format_duration(process.end_ns - process.start_ns),
                            phrases::describe_end(process)))};
}

}  // namespace prof::viewer
