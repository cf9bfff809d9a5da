#include "collector/analysis/path_totals.hpp"

#include "collector/analysis/path_walk.hpp"

namespace prof::analysis {
namespace {

using store::PathId;
using store::PathTotals;

}  // namespace

PathTotals path_totals(const Trace& trace, Paths wanted, const Progress& progress) {
  const trace::View& view = trace.view();
  if (view.is_whole()) {
    if (std::optional<PathTotals> stored = view.reader().stored_paths()) return std::move(*stored);
  }
  PathTotals paths(kMaxPaths);
  trace::ProgressMeter meter(progress, wanted == Paths::All ? trace::expected_events(view) : 0);
  PathWalk walk(view, paths, meter);
  for (const Track& track : trace.tracks()) {
    if (track.kind == TrackKind::Stream || wanted == Paths::All)
      walk.walk(track, [&](PathId path, const store::Row& row) { paths.add(path, row); });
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

std::vector<bool> outermost_paths(const PathTotals& paths,
                                  const std::function<std::uint32_t(store::NameId)>& key_of) {
  const std::vector<PathTotals::Node>& nodes = paths.nodes();
  std::vector<std::size_t> first_child(nodes.size());
  std::vector<std::size_t> next_sibling(nodes.size());
  for (std::size_t path = PathTotals::kFirstNode; path < nodes.size(); ++path)
    next_sibling[path] = std::exchange(first_child[store::number(nodes[path].parent)], path);
  std::vector<bool> is_outermost(nodes.size());
  absl::flat_hash_map<std::uint32_t, std::size_t> open;
  // A loop, since a tree can be deeper than the stack.
  for (std::size_t path = first_child[0]; path != 0;) {
    is_outermost[path] = open[key_of(nodes[path].name)]++ == 0;
    std::size_t next = first_child[path];
    for (; next == 0 && path != 0; path = store::number(nodes[path].parent)) {
      --open[key_of(nodes[path].name)];
      next = next_sibling[path];
    }
    path = next;
  }
  return is_outermost;
}

absl::flat_hash_map<store::NameId, std::int64_t> device_time_by_name(const Trace& trace,
                                                                     const Progress& progress) {
  absl::flat_hash_map<store::NameId, std::int64_t> by_name;
  if (trace.view().reader().state().tally.device_spans == 0) return by_name;
  const PathTotals paths = path_totals(trace, Paths::ToDevices, progress);
  const std::vector<PathTotals::Node>& nodes = paths.nodes();
  const std::vector<std::int64_t> times = device_time_by_path(paths);
  const std::vector<bool> is_outermost = outermost_paths(paths);
  for (std::size_t path = PathTotals::kFirstNode; path < nodes.size(); ++path) {
    if (times[path] != 0 && is_outermost[path]) by_name[nodes[path].name] += times[path];
  }
  return by_name;
}

}  // namespace prof::analysis
