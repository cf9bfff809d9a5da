// What was never freed, and what kept growing.
#include <prof/memory_report.hpp>

#include <array>
#include <map>

#include "memstats/diagnosis/growth.hpp"

namespace prof {
namespace {

bool was_cut_short(const Trace& trace, const trace::MemoryWindow& window) {
  const AllocatorInfo& info = window.log.info();
  if (window.last < info.events) return true;
  if (info.destroyed_ns) return false;
  return std::ranges::any_of(trace.processes(), [&](const Process& process) {
    return process.id == info.process && (process.running || process.signal);
  });
}

Holding holding_of(store::SiteId site, const memstats::History& history, bool is_cut_short) {
  if (!history.early || !history.late) return Holding::Unfreed;
  const std::uint64_t early = history.early->of(site).live_blocks;
  if (early != 0 && history.late->of(site).live_blocks <= 2 * early) return Holding::Steady;
  return is_cut_short && history.late->of(site).live_blocks == 0 ? Holding::InUse
                                                                 : Holding::Unfreed;
}

}  // namespace

std::string_view to_string(Holding holding) {
  constexpr std::array kNames{"growing", "unfreed", "steady", "in_use"};
  return kNames.at(static_cast<std::size_t>(holding));
}

MemoryLeaks memory_leaks(const Trace& trace, AllocatorId allocator, std::size_t named) {
  trace::MemoryWindow window(trace.view(), allocator);
  memstats::History history =
      memstats::history_until(trace, window, window.last,
                              std::min(trace.extent().end_ns, trace.view().window().end_ns - 1));
  const store::SiteTotals at_end =
      window.log.sites_at(window.last, std::move(history.latest), history.latest_position);
  const bool is_cut_short = was_cut_short(trace, window);
  memstats::SiteNames names(window.log.store());
  MemoryLeaks leaks{.steps = history.steps, .tells_steady_state = history.late.has_value()};
  std::map<Holding, memstats::LargestNamed> largest;
  for (const auto& [site, total] : memstats::holders(at_end)) {
    if (history.growth_of.contains(site)) continue;
    const Holding holding = holding_of(site, history, is_cut_short);
    leaks.sites.push_back(
        {largest.try_emplace(holding, names, named).first->second.use(site, total), holding});
  }
  for (const memstats::Growth& growth : history.growing) {
    const store::SiteTotal held = growth.held_in(at_end);
    if (growth.steady.live_blocks != 0 && held.live_blocks != 0) {
      const SiteUse grown = growth.grown(held);
      leaks.sites.push_back(
          {{growth.site, held.live_bytes - grown.bytes, held.live_blocks - grown.count},
           Holding::Steady});
    }
    const bool is_freed = growth.grown(held).bytes == 0;
    // With no steps, what is built up and then freed is just the program's work. But Python
    // frees everything as it exits.
    const bool is_python = !growth.site.stack.empty() && growth.site.stack.front().module.empty();
    if (is_freed && !growth.bytes_per_step && !is_python) continue;
    leaks.sites.push_back({growth.grown(is_freed ? growth.latest : held), Holding::Growing,
                           is_freed, growth.bytes_per_step, growth.bytes_per_second});
  }
  std::ranges::sort(leaks.sites, memstats::is_listed_before);
  return leaks;
}

}  // namespace prof
