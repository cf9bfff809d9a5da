// The summaries that follow from totals by call path.
#include <prof/breakdowns.hpp>

#include <algorithm>
#include <map>

#include "collector/analysis/path_totals.hpp"
#include "collector/analysis/path_walk.hpp"
#include "collector/analysis/share.hpp"
#include "collector/trace/memory_scan.hpp"

namespace prof {
namespace {

using store::NameId;
using store::PathId;
using store::PathTotals;

bool is_operator_phase(Kind kind) {
  return std::ranges::contains(
      std::array{Kind::OperatorPhase, Kind::ShapeInference, Kind::DataTransform, Kind::Compute,
                 Kind::EagerLaunch, Kind::PlannedLaunch, Kind::GarbageCollection,
                 Kind::DeviceAllocate, Kind::DeviceFree},
      kind);
}

class OperatorParts {
 public:
  OperatorParts(const Trace& trace, const Progress& progress)
      : presenter_(trace.view().reader()),
        paths_(analysis::path_totals(trace, analysis::Paths::All, progress)) {}

  void add_to(std::vector<OperatorRow>& rows) {
    absl::flat_hash_map<std::string, OperatorRow*> by_name;
    for (OperatorRow& row : rows) by_name[row.name] = &row;
    const std::vector<PathTotals::Node>& nodes = paths_.nodes();
    const std::vector<bool> is_outermost = analysis::outermost_paths(paths_);
    // For each path, the nearest operator above it, and the nearest that is no recursive call.
    std::vector<std::size_t> nearest(nodes.size());
    std::vector<std::size_t> counted(nodes.size());
    std::vector<OperatorRow*> row_of(nodes.size());
    for (std::size_t path = PathTotals::kFirstNode; path < nodes.size(); ++path) {
      const std::size_t parent = store::number(nodes[path].parent);
      nearest[path] = nearest[parent];
      counted[path] = counted[parent];
      const store::Name name = presenter_.name(nodes[path].name);
      if (name.kind == Kind::Operator) {
        if (const auto found = by_name.find(std::string(name.text)); found != by_name.end())
          row_of[path] = found->second;
        nearest[path] = path;
        if (is_outermost[path] && row_of[path] != nullptr) counted[path] = path;
      } else if (nodes[path].on_device != 0) {
        for (std::size_t at = counted[path]; at != 0; at = counted[store::number(nodes[at].parent)])
          add(row_of[at]->kernels, nodes[path], name);
      } else if (is_operator_phase(name.kind) && row_of[nearest[path]] != nullptr) {
        add(row_of[nearest[path]]->phases, nodes[path], name);
      }
    }
    for (OperatorRow& row : rows) {
      std::ranges::stable_sort(row.phases, std::greater(), &OperatorPart::total_ns);
      std::ranges::stable_sort(row.kernels, std::greater(), &OperatorPart::total_ns);
    }
  }

 private:
  void add(std::vector<OperatorPart>& parts, const PathTotals::Node& node, store::Name name) {
    if (node.calls == 0) return;
    const auto [place, is_new] = places_.try_emplace({&parts, node.name}, parts.size());
    if (is_new) parts.push_back({std::string(name.text), name.kind});
    parts[place->second].calls += node.calls;
    parts[place->second].total_ns += node.duration;
  }

  trace::Presenter presenter_;
  PathTotals paths_;
  absl::flat_hash_map<std::pair<const void*, NameId>, std::size_t> places_;
};

struct Use {
  std::uint64_t allocations = 0;
  std::uint64_t bytes = 0;
  std::uint64_t kept = 0;  // it wraps below 0

  void add(const Use& other) {
    allocations += other.allocations;
    bytes += other.bytes;
    kept += other.kept;
  }
};

// With no name for what was outside any scope.
void add_uses(const Trace& trace, AllocatorId allocator,
              std::map<std::optional<NameId>, Use>& by_name) {
  trace::Presenter presenter(trace.view().reader());
  PathTotals paths(analysis::kMaxPaths);
  store::SiteTranslator<PathId> path_of(
      trace.view().reader(), [&](PathId parent, const store::SiteNode& node) {
        return node.is_scope() && presenter.name(node.name).kind != Kind::Python
                   ? paths.child(parent, node.name)
                   : parent;
      });
  auto [log, first, last] = trace::MemoryWindow(trace.view(), allocator);
  const store::SiteTotals before = log.sites_at(first);
  const store::SiteTotals after = log.sites_at(last);
  std::vector<Use> uses(PathTotals::kFirstNode);
  for (const auto& [site, total] : after.by_site()) {
    const std::size_t path = store::number(path_of(site));
    const store::SiteTotal start = before.of(site);
    uses.resize(paths.nodes().size());
    uses[path].add({total.allocations - start.allocations,
                    total.allocated_bytes - start.allocated_bytes,
                    total.live_bytes - start.live_bytes});
  }
  by_name[std::nullopt].add(uses.front());
  const std::vector<bool> is_outermost = analysis::outermost_paths(paths);
  for (std::size_t path = uses.size(); path-- > PathTotals::kFirstNode;) {
    const PathTotals::Node& node = paths.nodes()[path];
    uses[store::number(node.parent)].add(uses[path]);
    if (is_outermost[path]) by_name[node.name].add(uses[path]);
  }
}

}  // namespace

std::vector<KindRow> summarize_kinds(const Trace& trace, const Progress& progress) {
  const PathTotals paths = analysis::path_totals(trace, analysis::Paths::All, progress);
  trace::Presenter presenter(trace.view().reader());
  const std::vector<bool> is_outermost = analysis::outermost_paths(
      paths, [&](NameId name) { return store::number(presenter.name(name).kind); });
  const std::vector<std::int64_t> device_ns = analysis::device_time_by_path(paths);
  std::map<Kind, KindRow> by_kind;
  for (std::size_t path = PathTotals::kFirstNode; path < paths.nodes().size(); ++path) {
    const PathTotals::Node& node = paths.nodes()[path];
    if (node.calls == 0) continue;
    KindRow& row = by_kind[presenter.name(node.name).kind];
    row.calls += node.calls;
    row.self_ns += node.duration - node.in_children;
    row.total_ns += is_outermost[path] ? node.duration : 0;
    row.device_ns += is_outermost[path] ? device_ns[path] : 0;
  }
  std::vector<KindRow> rows;
  for (auto [kind, row] : by_kind) {
    row.kind = kind;
    row.share = analysis::share_of(row.total_ns, trace.extent());
    rows.push_back(row);
  }
  std::ranges::stable_sort(rows, std::greater(), &KindRow::total_ns);
  return rows;
}

OperatorSummary summarize_operators(const Trace& trace, const SummaryOptions& options) {
  SummaryOptions of_operators = options;
  of_operators.kind = Kind::Operator;
  Summary plain = summarize(trace, of_operators);
  OperatorSummary summary{.names = plain.names};
  for (SummaryRow& row : plain.rows) summary.rows.push_back({std::move(row)});
  if (!summary.rows.empty()) OperatorParts(trace, options.progress).add_to(summary.rows);
  return summary;
}

std::vector<ScopeMemoryRow> summarize_scope_memory(const Trace& trace, const Progress& progress) {
  std::map<std::pair<std::string, std::string>, std::map<std::optional<NameId>, Use>> uses;
  for (std::int64_t done = 0; const AllocatorInfo& allocator : trace.allocators()) {
    if (progress) progress(done++, std::ssize(trace.allocators()));
    add_uses(trace, allocator.id, uses[{allocator.name, allocator.place}]);
  }
  trace::Presenter presenter(trace.view().reader());
  std::vector<ScopeMemoryRow> rows;
  for (const auto& [allocator, by_name] : uses) {
    for (const auto& [id, use] : by_name) {
      if (use.allocations == 0 && use.kept == 0) continue;
      const store::Name name = id ? presenter.name(*id) : store::Name{};
      rows.push_back({std::string(name.text), name.kind, allocator.first, allocator.second,
                      static_cast<std::int64_t>(use.allocations),
                      static_cast<std::int64_t>(use.bytes), static_cast<std::int64_t>(use.kept)});
    }
  }
  std::ranges::stable_sort(rows, std::greater(), &ScopeMemoryRow::allocated_bytes);
  return rows;
}

}  // namespace prof
