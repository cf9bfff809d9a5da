#include "collector/analysis/path_totals.hpp"

#include <ranges>

#include "collector/trace/sweep.hpp"

namespace prof::analysis {
namespace {

using store::PathId;
using store::PathTotals;

constexpr std::size_t kMaxPaths = 2'000'000;

// Finds a launch's path by going up through its parents, as far as they are in the view.
class LaunchPaths {
 public:
  LaunchPaths(const trace::View& view, PathTotals& paths) : view_(view), paths_(paths) {}

  PathId path_of(SpanId id) {
    PathId path = PathId::Root;
    chain_.clear();
    while (id != SpanId{}) {
      if (const Known& known = known_[slot_of(id)]; known.id == id) {
        path = known.path;
        break;
      }
      const std::optional<store::FoundRow> found = view_.reader().find_row(id);
      if (!found || !view_.window().overlaps(found->row().start, found->row().end)) break;
      if (chain_.size() > kMaxPaths) view_.reader().throw_corrupt("a span is its own ancestor");
      chain_.emplace_back(id, found->row().name);
      id = found->row().parent;
    }
    for (const auto& [span, name] : std::views::reverse(chain_)) {
      known_[slot_of(span)] = {.id = span, .path = path = paths_.child(path, name)};
    }
    return path;
  }

 private:
  struct Known {
    SpanId id{};
    PathId path{};
  };
  static constexpr unsigned kSlotBits = 12;

  static std::size_t slot_of(SpanId id) {
    return store::number(id) * 0x9e37'79b9'7f4a'7c15 >> (64 - kSlotBits);
  }

  const trace::View& view_;
  PathTotals& paths_;
  std::vector<Known> known_ = std::vector<Known>(1 << kSlotBits);
  std::vector<std::pair<SpanId, store::NameId>> chain_;
};

}  // namespace

PathTotals path_totals(const Trace& trace, Paths wanted, const Progress& progress) {
  const trace::View& view = trace.view();
  if (view.is_whole()) {
    if (std::optional<PathTotals> stored = view.reader().stored_paths()) return std::move(*stored);
  }
  PathTotals paths(kMaxPaths);
  LaunchPaths launches(view, paths);
  trace::ProgressMeter meter(progress, wanted == Paths::All ? trace::expected_events(view) : 0);
  for (const Track& track : trace.tracks()) {
    const bool is_stream = track.kind == TrackKind::Stream;
    if (!is_stream && wanted == Paths::ToDevices) continue;
    for (trace::Sweep sweep(view, track.id); sweep.next(); meter.add()) {
      const store::Row& row = sweep.event().row();
      const PathId parent = is_stream ? launches.path_of(row.parent)
                                      : static_cast<PathId>(sweep.parent_tag().value_or(0));
      const PathId path = paths.child(parent, row.name);
      paths.add(path, row);
      sweep.set_tag(store::number(path));
    }
  }
  return paths;
}

std::vector<std::int64_t> device_time_by_path(const PathTotals& paths) {
  const std::vector<PathTotals::Node>& nodes = paths.nodes();
  std::vector<std::int64_t> times(nodes.size());
  for (std::size_t path = nodes.size() - 1; path >= PathTotals::kFirstNode; --path) {
    times[store::number(nodes[path].parent)] += times[path] += nodes[path].on_device;
  }
  return times;
}

absl::flat_hash_map<store::NameId, std::int64_t> device_time_by_name(const Trace& trace,
                                                                     const Progress& progress) {
  absl::flat_hash_map<store::NameId, std::int64_t> by_name;
  if (trace.view().reader().state().tally.device_spans == 0) return by_name;
  const PathTotals paths = path_totals(trace, Paths::ToDevices, progress);
  const std::vector<PathTotals::Node>& nodes = paths.nodes();
  const std::vector<std::int64_t> times = device_time_by_path(paths);
  for (std::size_t path = PathTotals::kFirstNode; path < nodes.size(); ++path) {
    if (times[path] == 0) continue;
    PathId above = nodes[path].parent;
    while (above != PathId::Root && nodes[store::number(above)].name != nodes[path].name)
      above = nodes[store::number(above)].parent;
    if (above == PathId::Root) by_name[nodes[path].name] += times[path];
  }
  return by_name;
}

}  // namespace prof::analysis
