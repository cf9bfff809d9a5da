// How much was in use: at the end, and at the peak.
#include <absl/strings/match.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <prof/memory_report.hpp>

#include <set>

#include "memstats/diagnosis/moment.hpp"

namespace prof {

std::vector<AllocatorInfo> select_allocators(const Trace& trace, std::string_view name_or_place) {
  const std::string wanted(name_or_place);
  std::vector<AllocatorInfo> selected;
  std::set<std::string> known;
  for (const AllocatorInfo& allocator : trace.allocators()) {
    if (allocator.name == wanted || allocator.label() == wanted ||
        absl::EqualsIgnoreCase(allocator.place, wanted)) {
      selected.push_back(allocator);
    }
    constexpr std::size_t kMostNamed = 20;
    if (known.size() < kMostNamed) known.insert(allocator.label());
  }
  if (!selected.empty()) return selected;
  throw Error(fmt::format("no allocator has the name or place '{}'; the trace has {}", wanted,
                          known.empty() ? "none" : fmt::format("{}", fmt::join(known, ", "))));
}

MemoryUsage memory_usage(const Trace& trace, AllocatorId allocator) {
  auto [log, first, last] = trace::MemoryWindow(trace.view(), allocator);
  const store::MemoryTotals start = log.totals_at(first);
  const store::MemoryTotals end = log.totals_at(last);
  const store::MemoryReader::Peak peak = log.peak(first, last);
  MemoryUsage usage{
      .allocations = end.allocations - start.allocations,
      .frees = end.frees - start.frees,
      .peak_allocated_bytes = peak.allocated,
      .peak_reserved_bytes = peak.reserved,
      .peak_ns = std::max(memstats::event_before(log, peak.position).time, trace.extent().start_ns),
      .allocated_bytes = end.allocated,
      .reserved_bytes = end.reserved()};
  if (end.allocated < peak.allocated / 2)
    usage.pools_at_peak = memstats::moment_at(log, peak.position).map.report();
  const memstats::Moment moment = memstats::moment_at(log, last);
  for (const store::MemoryRow& block : moment.blocks)
    usage.requested_bytes += block.requested_bytes();
  usage.pools = moment.map.report();
  for (const prof_pool_report& pool : usage.pools) {
    usage.free_bytes += pool.free.bytes;
    usage.largest_free_bytes = std::max(usage.largest_free_bytes, pool.free.largest_bytes);
  }
  usage.fragmentation = memstats::fragmentation(usage.largest_free_bytes, usage.free_bytes);
  // Some imported traces have only the total of their segments.
  if (moment.map.segments().empty()) usage.free_bytes = end.reserved() - end.allocated;
  return usage;
}

MemoryPeak memory_peak(const Trace& trace, AllocatorId allocator, std::size_t named) {
  auto [log, first, last] = trace::MemoryWindow(trace.view(), allocator);
  const std::int64_t position = log.peak(first, last).position;
  const store::MemoryRow event = position > first
                                     ? memstats::event_before(log, position)
                                     : store::MemoryRow{.time = trace.extent().start_ns};
  const store::MemoryTotals totals = log.totals_at(position);
  memstats::SiteNames names(log.store());
  MemoryPeak peak{.sequence = position,
                  .time_ns = event.time,
                  .span = event.origin.span,
                  .reached_in = names.site(event.origin.site),
                  .allocated_bytes = totals.allocated,
                  .reserved_bytes = totals.reserved()};
  memstats::LargestNamed largest(names, named);
  for (const auto& [site, total] : memstats::holders_at_peak(log, position, last))
    peak.sites.push_back(largest.use(site, total));
  std::ranges::stable_sort(peak.sites, memstats::is_listed_before);
  return peak;
}

}  // namespace prof
