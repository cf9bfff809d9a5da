// `prof mem peak` and `prof mem leaks`.
#include <fmt/format.h>

#include "cli/mem/common.hpp"

namespace prof::cli::mem {
namespace {

constexpr std::size_t kSitesShown = 20;

Json site_json(const AllocatorInfo& allocator, const SiteUse& use) {
  Json json = identify(allocator);
  json.update(to_json(use));
  return json;
}

bool is_leak(const Leak& leak) {
  return leak.holding == Holding::Growing || leak.holding == Holding::Unfreed;
}

void write_leaks_json(const Context& context) {
  std::vector<Json> leaked;
  std::vector<Json> steady;
  Json allocators = Json::array();
  for (const AllocatorInfo& allocator : context.allocators) {
    const MemoryLeaks report = memory_leaks(context.trace, allocator.id);
    allocators.emplace_back(identify(allocator, "name"))["steps"] = report.steps;
    for (const Leak& leak : report.sites) {
      const bool is_growing = leak.holding == Holding::Growing;
      (is_leak(leak) ? leaked : steady)
          .emplace_back(site_json(allocator, leak))
          .update({{"state", to_string(leak.holding)},
                   {"bytes_per_step", leak.bytes_per_step ? Json(*leak.bytes_per_step) : Json()},
                   {"bytes_per_second", is_growing ? Json(leak.bytes_per_second) : Json()},
                   {"freed_at_end", leak.is_freed_at_end}});
    }
  }
  print_json(context.out, {{"sites", largest_first(std::move(leaked), context)},
                           {"steady", largest_first(std::move(steady), context)},
                           {"allocators", allocators}});
}

void print_holding(const Context& context, const std::vector<Leak>& all, Holding holding,
                   std::string_view title) {
  std::vector<const Leak*> sites;
  std::uint64_t bytes = 0;
  for (const Leak& leak : all) {
    if (leak.holding != holding) continue;
    sites.push_back(&leak);
    bytes += leak.bytes;
  }
  if (sites.empty()) return;
  const std::size_t top = rows_to_show(context.arguments.top, false, kSitesShown);
  context.out << fmt::format("\n{}: {}\n", title, format_size(bytes));
  TextTable table(context.out, {{"Bytes"},
                                {"Blocks"},
                                {"Growth", Style::Number, 0, holding != Holding::Growing},
                                {"Made in", Style::Text}});
  for (const Leak* leak : std::span(sites).first(std::min(top, sites.size()))) {
    table.add({format_size(leak->bytes), count_text(leak->count),
               leak->bytes_per_step ? rate_text(*leak->bytes_per_step) + " a step"
                                    : rate_text(leak->bytes_per_second) + " a second",
               leak->site.label() + (leak->is_freed_at_end ? " (freed at the end)" : "")});
  }
  table.finish();
  print_remainder(context.out, top, sites.size(), "sites", "--top 0 shows all");
}

}  // namespace

void peak(const Context& context) {
  const Titles titles(context.trace);
  Sections sections(context.out);
  std::vector<Json> sites;
  Json peaks = Json::array();
  for (const AllocatorInfo& allocator : to_report(context)) {
    const MemoryPeak report = memory_peak(context.trace, allocator.id);
    if (context.json) {
      Json& json = peaks.emplace_back(identify(allocator));
      json.update({{"time_ns", report.time_ns},
                   {"allocated_bytes", report.allocated_bytes},
                   {"reserved_bytes", report.reserved_bytes},
                   {"span", id_json(report.span)}});
      json.update(to_json(report.reached_in));
      for (const SiteUse& use : report.sites) sites.push_back(site_json(allocator, use));
      continue;
    }
    sections.begin(
        fmt::format("{}: the peak was {}, at {}{}", titles.of(allocator),
                    format_size(report.allocated_bytes), format_duration(report.time_ns),
                    report.reached_in.is_located() ? ", in " + report.reached_in.label() : ""));
    if (report.sites.empty()) continue;
    const std::size_t top = rows_to_show(context.arguments.top, false, kSitesShown);
    context.out << "\n";
    TextTable table(context.out, {{"Bytes"}, {"Share"}, {"Blocks"}, {"Made in", Style::Text}});
    for (const SiteUse& use : std::span(report.sites).first(std::min(top, report.sites.size()))) {
      table.add({format_size(use.bytes), share_text(use.bytes, report.allocated_bytes),
                 count_text(use.count), use.site.label()});
    }
    table.finish();
    print_remainder(context.out, top, report.sites.size(), "sites", "--top 0 shows all");
  }
  if (context.json)
    print_json(context.out,
               {{"sites", largest_first(std::move(sites), context)}, {"peaks", peaks}});
}

void leaks(const Context& context) {
  if (context.json) return write_leaks_json(context);
  const Titles titles(context.trace);
  Sections sections(context.out);
  for (const AllocatorInfo& allocator : to_report(context)) {
    const MemoryLeaks report = memory_leaks(context.trace, allocator.id);
    const auto growing = std::ranges::count(report.sites, Holding::Growing, &Leak::holding);
    const std::string finding = report.sites.empty()
                                    ? "everything was freed, and nothing kept growing"
                                : growing == 0 ? "nothing kept growing"
                                               : count_of(growing, "site") + " kept growing";
    sections.begin(fmt::format("{}: {}{}", titles.of(allocator), finding,
                               report.steps > 0 ? " over " + count_of(report.steps, "step") : ""));
    print_holding(context, report.sites, Holding::Growing, "Growing");
    print_holding(context, report.sites, Holding::Unfreed, "Never freed");
    print_holding(context, report.sites, Holding::Steady, "Steady, held from the early steps on");
    print_holding(context, report.sites, Holding::InUse, "In use by the step that was cut short");
    if (!report.tells_steady_state && !report.sites.empty()) {
      context.out << "\n";
      print_paragraph(context.out,
                      "Telling steady state, such as weights, from a leak takes three steps or "
                      "more, as prof::step() or a training loop marks them.");
    }
  }
}

}  // namespace prof::cli::mem
