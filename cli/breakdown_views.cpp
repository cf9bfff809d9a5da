#include "cli/breakdown_views.hpp"

#include <prof/breakdowns.hpp>

#include <ranges>

#include "cli/list_view.hpp"
#include "collector/base/json_report.hpp"
#include "collector/base/units.hpp"
#include "collector/phrases/breakdowns.hpp"
#include "collector/phrases/changes.hpp"

namespace prof::cli {
namespace {

using Style = TextTable::Style;
using Cells = std::vector<std::string>;

std::string duration_if_any(std::int64_t ns) { return ns != 0 ? format_duration(ns) : "-"; }

std::string json_of(const std::vector<OperatorPart>& parts) {
  Json json = Json::array();
  for (const OperatorPart& part : parts) {
    json.push_back({{"name", part.name},
                    {"kind", to_string(part.kind)},
                    {"calls", part.calls},
                    {"total_ns", part.total_ns}});
  }
  return dump(json);
}

void add_parts(TextTable& table, const std::vector<OperatorPart>& parts, bool on_device,
               std::size_t most) {
  const auto add = [&](const std::string& name, std::string_view kind, const OperatorPart& part) {
    const std::string time = format_duration(part.total_ns);
    table.add({indentation(1) + name, std::string(kind), format_count(part.calls),
               on_device ? "" : time, "", on_device ? time : ""});
  };
  OperatorPart rest;
  for (const auto& [place, part] : std::views::enumerate(parts)) {
    if (std::cmp_less(place, most)) {
      add(part.name, to_string(part.kind), part);
    } else {
      rest.calls += part.calls;
      rest.total_ns += part.total_ns;
    }
  }
  if (parts.size() > most) add(fmt::format("... {} more", parts.size() - most), "", rest);
}

}  // namespace

JsonRows& add_summary_row(JsonRows& rows, const SummaryRow& row) {
  rows.add("name", row.name).add("kind", to_string(row.kind)).add("calls", row.calls);
  rows.add("total_ns", row.total_ns).add("self_ns", row.self_ns);
  rows.add("min_ns", row.min_ns).add("max_ns", row.max_ns).add("mean_ns", row.mean_ns);
  rows.add("p50_ns", row.p50_ns).add("p99_ns", row.p99_ns).add("device_ns", row.device_ns);
  return rows.add("share", row.share)
      .add("first_ns", row.first_ns)
      .add("unfinished", row.unfinished);
}

void report_kinds(Output& out, const Trace& trace, bool json, std::size_t top) {
  report_list(
      out, "kinds", summarize_kinds(trace, ProgressLine("Adding up").callback()), json, top,
      "There are no spans here.",
      {{"Kind", Style::Text},
       {"Calls"},
       {"Total"},
       {"% of run", Style::Number, 1},
       {"Self"},
       {"Device"}},
      [](JsonRows& rows, const KindRow& row) -> JsonRows& {
        rows.add("name", to_string(row.kind)).add("calls", row.calls).add("total_ns", row.total_ns);
        return rows.add("self_ns", row.self_ns)
            .add("device_ns", row.device_ns)
            .add("share", row.share);
      },
      [](const KindRow& row) -> Cells {
        return {std::string(to_string(row.kind)), format_count(row.calls),
                format_duration(row.total_ns),    format_percent(row.share),
                format_duration(row.self_ns),     duration_if_any(row.device_ns)};
      });
}

void report_phases(Output& out, const Trace& trace, bool json, std::size_t top) {
  const std::vector<PhaseRow> phases =
      summarize_phases(trace, ProgressLine("Adding up").callback());
  const auto titles = titles_of_processes(trace);
  const bool on_host = std::ranges::none_of(phases, &PhaseRow::device_ns);
  report_list(
      out, "phases", phases, json, top, kNoPhases,
      {{"Process", Style::Text, 0,
        phases.empty() || phases.front().process == phases.back().process},
       {"Phase", Style::Text},
       {"Steps", Style::Number, 3},
       {"Host", Style::Number, 1},
       {"Each step"},
       {"% of step"},
       {"Device", Style::Number, 2, on_host},
       {"Device each step", Style::Number, 0, on_host}},
      [](JsonRows& rows, const PhaseRow& row) -> JsonRows& {
        rows.add_id("process", row.process).add("name", to_string(row.phase));
        rows.add("steps", row.steps).add("host_ns", row.host_ns).add("device_ns", row.device_ns);
        return rows.add("share", row.share).add("inferred", row.is_inferred);
      },
      [&](const PhaseRow& row) -> Cells {
        const auto each = [&](std::int64_t ns) {
          return duration_if_any(row.steps > 0 ? ns / row.steps : 0);
        };
        return {titles.at(row.process),
                std::string(to_string(row.phase)),
                format_count(row.steps),
                duration_if_any(row.host_ns),
                each(row.host_ns),
                format_percent(row.share),
                duration_if_any(row.device_ns),
                each(row.device_ns)};
      });
  if (!json && !phases.empty()) out << "\n" << how_to_read(phases) << "\n";
}

void report_overlap(Output& out, const Trace& trace, bool json, std::size_t top) {
  const auto titles = titles_of_processes(trace);
  report_list(
      out, "overlap", summarize_overlap(trace, ProgressLine("Adding up").callback()), json, top,
      kNoCommunication,
      {{"Place", Style::Text},
       {"Process", Style::Text, 2},
       {"Compute", Style::Number, 1},
       {"Communication"},
       {"Overlap"},
       {"% hidden"},
       {"Exposed"}},
      [](JsonRows& rows, const OverlapRow& row) -> JsonRows& {
        rows.add_id("process", row.process).add("place", row.place);
        rows.add("compute_ns", row.compute_ns).add("communication_ns", row.communication_ns);
        rows.add("overlap_ns", row.overlap_ns).add("exposed_ns", row.exposed_ns());
        return rows.add("hidden_share", row.hidden_share());
      },
      [&](const OverlapRow& row) -> Cells {
        return {row.place,
                titles.at(row.process),
                format_duration(row.compute_ns),
                format_duration(row.communication_ns),
                format_duration(row.overlap_ns),
                format_percent(row.hidden_share()),
                format_duration(row.exposed_ns())};
      });
}

void report_operators(Output& out, const Trace& trace, bool json, SortKey sort, std::size_t top) {
  constexpr std::size_t kPhasesShown = 6;
  constexpr std::size_t kKernelsShown = 3;
  const OperatorSummary summary = summarize_operators(
      trace, {.sort = sort, .top = top, .progress = ProgressLine("Adding up").callback()});
  if (json) {
    out << fmt::format(R"({{"view":"operators","names":{},"rows":)", summary.names);
    JsonRows rows(out);
    for (const OperatorRow& row : summary.rows) {
      add_summary_row(rows, row).add_json("phases", json_of(row.phases));
      rows.add_json("kernels", json_of(row.kernels)).end_row();
    }
    rows.finish();
    out << "}\n";
    return;
  }
  if (summary.rows.empty()) {
    out << "There are no operators here.\n";
    return;
  }
  TextTable table(out, {{"Operator", Style::Text},
                        {"Kind", Style::Text, 2},
                        {"Calls"},
                        {"Host"},
                        {"Self", Style::Number, 1},
                        {"Device", Style::Number, 0,
                         std::ranges::none_of(summary.rows, &OperatorRow::device_ns)}});
  for (const OperatorRow& row : summary.rows) {
    table.add({marked_name(row.name, row.calls, row.unfinished), "", format_count(row.calls),
               format_duration(row.total_ns), format_duration(row.self_ns),
               duration_if_any(row.device_ns)});
    add_parts(table, row.phases, false, top == SIZE_MAX ? top : kPhasesShown);
    add_parts(table, row.kernels, true, top == SIZE_MAX ? top : kKernelsShown);
  }
  table.finish();
  print_remainder(out, top, summary.names, "operators", "--top 0 shows all, with all their parts");
}

void report_scope_memory(Output& out, const Trace& trace, bool json, std::size_t top) {
  report_list(
      out, "memory", summarize_scope_memory(trace, ProgressLine("Adding up").callback()), json, top,
      kNoAllocations,
      {{"Name", Style::Text},
       {"Allocator", Style::Text, 1},
       {"Place", Style::Text},
       {"Allocations"},
       {"Allocated"},
       {"Kept"}},
      [](JsonRows& rows, const ScopeMemoryRow& row) -> JsonRows& {
        rows.add("name", row.name).add("kind", to_string(row.kind));
        rows.add("allocator", row.allocator).add("place", row.place);
        rows.add("allocations", row.allocations).add("allocated_bytes", row.allocated_bytes);
        return rows.add("kept_bytes", row.kept_bytes);
      },
      [](const ScopeMemoryRow& row) -> Cells {
        return {row.name.empty() ? Site{}.label() : row.name,
                row.allocator,
                row.place,
                format_count(row.allocations),
                amount_text(Quantity::PeakMemory, row.allocated_bytes),
                row.kept_bytes != 0 ? difference_text(Quantity::PeakMemory, row.kept_bytes) : "-"};
      });
}

}  // namespace prof::cli
