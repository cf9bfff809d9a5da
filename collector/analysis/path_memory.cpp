#include "collector/analysis/path_memory.hpp"

#include "collector/trace/memory_scan.hpp"

namespace prof::analysis {

using store::PathTotals;

std::vector<Allocated> allocated_by_path(const Trace& trace, const PathTotals& paths) {
  const std::vector<PathTotals::Node>& nodes = paths.nodes();
  std::vector<Allocated> allocated(nodes.size());
  if (trace.allocators().empty()) return allocated;

  absl::flat_hash_map<std::pair<std::size_t, store::NameId>, std::size_t> children;
  for (std::size_t path = PathTotals::kFirstNode; path < nodes.size(); ++path)
    children[{store::number(nodes[path].parent), nodes[path].name}] = path;
  // A tag, a stack, or a scope that the tree does not have, counts as its parent.
  store::SiteTranslator<std::size_t> path_of(
      trace.view().reader(), [&](std::size_t parent, const store::SiteNode& node) {
        const auto child = children.find(std::pair(parent, node.name));
        return node.is_scope() && child != children.end() ? child->second : parent;
      });

  const bool only_drivers = std::ranges::all_of(trace.allocators(), &AllocatorInfo::is_driver);
  for (const AllocatorInfo& allocator : trace.allocators()) {
    if (allocator.is_driver != only_drivers) continue;
    auto [log, first, last] = trace::MemoryWindow(trace.view(), allocator.id);
    const store::SiteTotals before = log.sites_at(first);
    const store::SiteTotals after = log.sites_at(last);
    for (const auto& [site, total] : after.by_site()) {
      Allocated& sum = allocated[path_of(site)];
      sum.count += total.allocations - before.of(site).allocations;
      sum.bytes += total.allocated_bytes - before.of(site).allocated_bytes;
    }
  }
  for (std::size_t path = nodes.size() - 1; path >= PathTotals::kFirstNode; --path) {
    Allocated& parent = allocated[store::number(nodes[path].parent)];
    parent.count += allocated[path].count;
    parent.bytes += allocated[path].bytes;
  }
  return allocated;
}

}  // namespace prof::analysis
