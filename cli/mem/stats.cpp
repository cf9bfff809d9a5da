#include <fmt/format.h>

#include "cli/mem/common.hpp"
#include "cli/mem/plots.hpp"
#include "collector/base/incident_kinds.hpp"
#include "memstats/model/report_json.hpp"

namespace prof::cli::mem {
namespace {

constexpr std::size_t kAllocatorsListed = 20;
constexpr std::size_t kAllocatorsInFull = 3;
constexpr std::size_t kIncidentsShown = 10;

struct ActionTotal {
  std::uint64_t calls = 0;
  std::uint64_t gained_bytes = 0;
  std::int64_t total_ns = 0;
};

struct Figures {
  const AllocatorInfo* info;
  MemoryUsage usage;
  std::int64_t failures = 0;
  std::vector<MemoryIncident> anomalies{};
  std::map<std::string, ActionTotal> actions{};
};

Figures figures_of(const Trace& trace, const AllocatorInfo& allocator) {
  Figures figures{&allocator, memory_usage(trace, allocator.id)};
  trace.for_each_memory_incident(allocator.id, [&](const MemoryIncident& one) {
    if (one.kind == incident::kOutOfMemory) {
      ++figures.failures;
    } else if (!incident::explain_anomaly(one.kind).empty()) {
      figures.anomalies.push_back(one);
    } else {
      ActionTotal& total = figures.actions[one.kind];
      ++total.calls;
      total.gained_bytes += one.bytes;
      total.total_ns += mem::to_json(one).value("duration_ns", std::int64_t{0});
    }
  });
  return figures;
}

Json to_json(const Figures& figures) {
  const MemoryUsage& usage = figures.usage;
  const AllocatorInfo& info = *figures.info;
  Json json = identify(info, "name");
  json.update({{"is_driver", info.is_driver},
               {"allocations", usage.allocations},
               {"frees", usage.frees},
               {"peak_allocated_bytes", usage.peak_allocated_bytes},
               {"peak_reserved_bytes", usage.peak_reserved_bytes},
               {"peak_ns", usage.peak_ns},
               {"allocated_bytes", usage.allocated_bytes},
               {"requested_bytes", usage.requested_bytes},
               {"reserved_bytes", usage.reserved_bytes},
               {"free_bytes", usage.free_bytes},
               {"largest_free_bytes", usage.largest_free_bytes},
               {"fragmentation", usage.fragmentation},
               {"capacity_bytes", id_json(info.capacity_bytes)},
               {"offloaded_bytes", info.offloaded_bytes},
               {"failure_count", figures.failures},
               {"anomaly_count", info.anomalies},
               {"pools", memstats::to_json(usage.pools)},
               {"pools_at_peak",
                usage.pools_at_peak.empty() ? Json() : memstats::to_json(usage.pools_at_peak)},
               {"actions", Json::array()}});
  for (const auto& [name, total] : figures.actions) {
    json["actions"].push_back({{"action", name},
                               {"calls", total.calls},
                               {"gained_bytes", total.gained_bytes},
                               {"total_ns", total.total_ns}});
  }
  return json;
}

void write_json(const Context& context, const std::vector<Figures>& all,
                const std::vector<DeviceLedger>& ledgers) {
  Json json{
      {"allocators", Json::array()}, {"devices", Json::array()}, {"anomalies", Json::array()}};
  for (const Figures& figures : all) {
    json["allocators"].push_back(to_json(figures));
    for (const MemoryIncident& anomaly : figures.anomalies)
      json["anomalies"].emplace_back(identify(*figures.info)).update(mem::to_json(anomaly));
  }
  for (const DeviceLedger& ledger : ledgers) {
    json["devices"].push_back({{"process", ledger.device.process},
                               {"device", ledger.device.ordinal},
                               {"place", ledger.device.label()},
                               {"time_ns", ledger.time_ns},
                               {"driver_bytes", ledger.driver_bytes},
                               {"live_bytes", ledger.live_bytes},
                               {"cached_bytes", ledger.cached_bytes},
                               {"outside_bytes", ledger.outside_bytes},
                               {"unexplained_bytes", ledger.unexplained_bytes}});
  }
  print_json(context.out, json);
}

void print_overview(Output& out, const Titles& titles, std::span<const Figures> all) {
  TextTable table(out, {{"Allocator", Style::Text},
                        {"Allocations", Style::Number, 2},
                        {"Peak allocated"},
                        {"Peak reserved"},
                        {"Allocated"},
                        {"Reserved", Style::Number, 1},
                        {"Largest free", Style::Number, 3}});
  for (const Figures& figures : all) {
    const MemoryUsage& usage = figures.usage;
    table.add({titles.of(*figures.info), count_text(usage.allocations),
               format_size(usage.peak_allocated_bytes), format_size(usage.peak_reserved_bytes),
               format_size(usage.allocated_bytes), format_size(usage.reserved_bytes),
               // With no segments, a trace does not say.
               usage.largest_free_bytes == 0 && usage.reserved_bytes > usage.allocated_bytes
                   ? "-"
                   : format_size(usage.largest_free_bytes)});
  }
  table.finish();
}

void print_pools(Output& out, std::string_view when, const std::vector<prof_pool_report>& pools) {
  if (pools.empty()) return;
  out << "\n";
  TextTable table(out, {{fmt::format("Pools {}", when), Style::Text},
                        {"Segments", Style::Number, 2},
                        {"Used"},
                        {"Blocks", Style::Number, 3},
                        {"Largest", Style::Number, 4},
                        {"Free"},
                        {"Blocks", Style::Number, 3},
                        {"Largest"},
                        {"Fragmentation", Style::Number, 1}});
  for (const prof_pool_report& pool : pools) {
    table.add({pool.pool[0] != '\0' ? pool.pool : "-", count_text(pool.segments),
               format_size(pool.used.bytes), count_text(pool.used.count),
               format_size(pool.used.largest_bytes), format_size(pool.free.bytes),
               count_text(pool.free.count), format_size(pool.free.largest_bytes),
               format_percent(pool.fragmentation)});
  }
  table.finish();
  out << "\n";
  plot_histogram(out, pools);
}

void print_details(const Context& context, const Figures& figures) {
  Output& out = context.out;
  const MemoryUsage& usage = figures.usage;
  const auto line = [&](std::string_view label, const std::string& text) {
    print_paragraph(out, text, fmt::format("  {:<11}", label), std::string(13, ' '));
  };
  line("Peak",
       fmt::format("{} allocated, at {}; {} reserved", format_size(usage.peak_allocated_bytes),
                   format_duration(usage.peak_ns), format_size(usage.peak_reserved_bytes)));
  line("At the end", fmt::format("{} allocated, {} reserved", format_size(usage.allocated_bytes),
                                 format_size(usage.reserved_bytes)));
  if (usage.largest_free_bytes > 0) {
    line("Free",
         fmt::format("{}, the largest block {}: {} fragmented", format_size(usage.free_bytes),
                     format_size(usage.largest_free_bytes), format_percent(usage.fragmentation)));
  }
  if (usage.requested_bytes < usage.allocated_bytes)
    line("Rounding",
         format_size(usage.allocated_bytes - usage.requested_bytes) + " of the allocated bytes");
  if (figures.info->capacity_bytes != 0)
    line("Capacity", format_size(figures.info->capacity_bytes));
  if (figures.info->offloaded_bytes != 0)
    line("Offloaded", format_size(figures.info->offloaded_bytes));
  for (const auto& [name, total] : figures.actions) {
    line("Owner", fmt::format("{}: {} gained {} in {}", name,
                              count_of(static_cast<std::int64_t>(total.calls), "call"),
                              format_size(total.gained_bytes), format_duration(total.total_ns)));
  }
  if (figures.failures > 0)
    line("Failed", count_of(figures.failures, "request") + "; prof mem oom says why");
  plot_timeline(out, context.trace, figures.info->id);
  const bool at_peak = !usage.pools_at_peak.empty();
  print_pools(out, at_peak ? "at the peak" : "at the end",
              at_peak ? usage.pools_at_peak : usage.pools);
}

void print_anomalies(const Context& context, const Figures& figures) {
  const std::size_t top = rows_to_show(context.arguments.top, false, kIncidentsShown);
  std::map<TrackId, std::string> threads;
  for (const Track& track : context.trace.tracks()) threads[track.id] = track.name;
  TextTable table(context.out, {{"Time"},
                                {"Address"},
                                {"What", Style::Text},
                                {"Where", Style::Text},
                                {"Thread", Style::Text, 2},
                                {"Earlier", Style::Text, 1}});
  for (const MemoryIncident& one :
       std::span(figures.anomalies).first(std::min(top, figures.anomalies.size()))) {
    const Json args = mem::to_json(one);
    const std::string earlier =
        !args.contains("other_scope")
            ? ""
            : fmt::format("{} {} in {}", hex(args.value("other_address", std::uint64_t{0})),
                          one.kind == incident::kDoubleFree ? "freed" : "allocated",
                          args.value("other_scope", ""));
    table.add({format_duration(one.time_ns), hex(one.address),
               std::string(incident::explain_anomaly(one.kind)), one.site.label(),
               threads[one.track], earlier});
  }
  table.finish();
  print_remainder(context.out, top, figures.anomalies.size(), "anomalies",
                  "--top 0 shows up to 1,000");
}

void print_ledger(Output& out, const DeviceLedger& ledger) {
  const auto line = [&](std::string_view label, const std::string& size, std::string_view meaning) {
    out << fmt::format("  {:<12}{:>10}  {}\n", label, size, meaning);
  };
  line("Live", format_size(ledger.live_bytes), "blocks of the program's allocators");
  line("Cached", format_size(ledger.cached_bytes), "free in their segments");
  line("Outside", format_size(ledger.outside_bytes), "allocated from the driver past them");
  const auto unexplained = static_cast<std::uint64_t>(ledger.unexplained_bytes);
  if (ledger.unexplained_bytes >= 0) {
    line("Unexplained", format_size(unexplained), "contexts, code and other processes");
  } else {
    line("Unexplained", '-' + format_size(-unexplained), "some of the above is not on the device");
  }
}

}  // namespace

void stats(const Context& context) {
  std::vector<Figures> all;
  all.reserve(context.allocators.size());
  for (const AllocatorInfo& allocator : context.allocators)
    all.push_back(figures_of(context.trace, allocator));
  std::vector<DeviceLedger> ledgers = device_ledgers(context.trace);
  std::erase_if(ledgers, [&](const DeviceLedger& ledger) {
    return context.arguments.allocator &&
           std::ranges::none_of(context.allocators, [&](const AllocatorInfo& one) {
             return one.process == ledger.device.process && one.device() == ledger.device.ordinal;
           });
  });
  if (context.json) return write_json(context, all, ledgers);

  std::ranges::stable_sort(all, std::greater(),
                           [](const Figures& one) { return one.usage.peak_reserved_bytes; });
  const Titles titles(context.trace);
  Sections sections(context.out);
  if (all.size() > 1) {
    const std::size_t top = rows_to_show(context.arguments.top, false, kAllocatorsListed);
    sections.begin(fmt::format(
        "{} allocators{}", count_text(all.size()),
        all.size() > kAllocatorsInFull ? "; --allocator picks one to show in full" : ""));
    print_overview(context.out, titles, std::span(all).first(std::min(top, all.size())));
    print_remainder(context.out, top, all.size(), "allocators", "--top 0 shows all");
  }
  for (const Figures& figures : std::span(all).first(std::min(kAllocatorsInFull, all.size()))) {
    sections.begin(fmt::format("{}: {} allocations, {} frees", titles.of(*figures.info),
                               count_text(figures.usage.allocations),
                               count_text(figures.usage.frees)));
    print_details(context, figures);
  }
  for (const DeviceLedger& ledger : ledgers) {
    sections.begin(fmt::format("{}{}: the driver had at most {} in use, at {}",
                               ledger.device.label(), titles.in(ledger.device.process),
                               format_size(ledger.driver_bytes), format_duration(ledger.time_ns)));
    print_ledger(context.out, ledger);
  }
  for (const Figures& figures : all) {
    if (figures.anomalies.empty()) continue;
    sections.begin("Anomalies of " + titles.of(*figures.info));
    print_anomalies(context, figures);
  }
}

}  // namespace prof::cli::mem
