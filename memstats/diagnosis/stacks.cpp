// An allocator's bytes and calls by site, and as a tree.
#include <prof/stacks.hpp>

#include "collector/analysis/weighted_paths.hpp"
#include "memstats/diagnosis/moment.hpp"

namespace prof {
namespace {

using SiteList = std::vector<std::pair<store::SiteId, store::SiteTotal>>;

// In order of site. Only the sums of all time are those of the window.
SiteList allocated_in(trace::MemoryWindow& window) {
  const store::SiteTotals before = window.log.sites_at(window.first);
  const store::SiteTotals after = window.log.sites_at(window.last);
  SiteList sites(after.by_site().begin(), after.by_site().end());
  for (auto& [site, total] : sites) {
    const store::SiteTotal earlier = before.of(site);
    total.allocations -= earlier.allocations;
    total.allocated_bytes -= earlier.allocated_bytes;
    total.temporary -= earlier.temporary;
  }
  std::erase_if(sites, [](const auto& site) { return site.second.allocations == 0; });
  std::ranges::sort(sites, {}, &SiteList::value_type::first);
  return sites;
}

SiteList sites_for(trace::MemoryWindow& window, MemoryMeasure measure) {
  if (measure == MemoryMeasure::Allocated) return allocated_in(window);
  if (measure == MemoryMeasure::Leaked) return memstats::holders(window.log.sites_at(window.last));
  return memstats::holders_at_peak(window.log, window.log.peak(window.first, window.last).position,
                                   window.last);
}

}  // namespace

CallTree memory_tree(const Trace& trace, AllocatorId allocator, MemoryMeasure measure,
                     const TreeOptions& options) {
  trace::MemoryWindow window(trace.view(), allocator);
  analysis::WeightedPaths paths(trace);
  store::SiteTranslator<store::PathId> path_of(
      window.log.store(), [&](store::PathId parent, const store::SiteNode& node) {
        return node.stack != store::FrameId{} ? paths.extend(parent, node.stack)
                                              : paths.child(parent, node.name);
      });
  const bool is_live = measure != MemoryMeasure::Allocated;
  for (const auto& [site, total] : sites_for(window, measure)) {
    paths.add(path_of(site),
              static_cast<std::int64_t>(is_live ? total.live_bytes : total.allocated_bytes),
              static_cast<std::int64_t>(is_live ? total.live_blocks : total.allocations));
  }
  return paths.tree(options, [&](TreeNode& node) {
    node.allocated_bytes = static_cast<std::uint64_t>(node.total_ns);
    node.allocations = options.bottom_up ? 0 : static_cast<std::uint64_t>(node.calls);
    node.calls = node.total_ns = node.self_ns = 0;
  });
}

MemoryActivity memory_activity(const Trace& trace, AllocatorId allocator, ActivityKey sort,
                               std::size_t top) {
  trace::MemoryWindow window(trace.view(), allocator);
  SiteList sites = allocated_in(window);
  constexpr std::array kKeys{&store::SiteTotal::allocations, &store::SiteTotal::allocated_bytes,
                             &store::SiteTotal::temporary};
  const auto key = kKeys.at(static_cast<std::size_t>(sort));
  std::ranges::stable_sort(sites, std::greater(),
                           [=](const auto& site) { return site.second.*key; });
  MemoryActivity activity{.site_count = sites.size()};
  memstats::SiteNames names(window.log.store());
  for (const auto& [site, total] : sites) {
    activity.all.allocations += total.allocations;
    activity.all.bytes += total.allocated_bytes;
    activity.all.temporary += total.temporary;
    if (activity.sites.size() < top) {
      activity.sites.push_back(
          {names.site(site), total.allocations, total.allocated_bytes, total.temporary});
    }
  }
  return activity;
}

}  // namespace prof
