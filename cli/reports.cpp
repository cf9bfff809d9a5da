#include "cli/reports.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "cli/text_table.hpp"
#include "collector/base/units.hpp"

namespace prof::cli {
namespace {

TextTable process_table(Output& out) {
  return {out,
          {{"Process", Style::Text},
           {"PID", Style::Number, 3},
           {"Start", Style::Number, 2},
           {"Wall"},
           {"CPU"},
           {"Peak memory", Style::Number, 1},
           {"Read", Style::Number, 4},
           {"Written", Style::Number, 5},
           {"Ended", Style::Text}}};
}

std::vector<std::string> process_cells(const Process& process, std::size_t depth) {
  // One that was gone before it could be sampled has no figures, which is not the same as zero.
  const auto known = [&](const std::string& text) { return process.cpu_ns > 0 ? text : "-"; };
  return {indentation(depth) + process.command +
              (process.rank ? fmt::format(" (rank {})", *process.rank) : ""),
          std::to_string(process.pid),
          format_duration(process.start_ns),
          format_duration(process.end_ns - process.start_ns),
          known(format_duration(process.cpu_ns)),
          process.peak_resident_bytes > 0 ? format_bytes(process.peak_resident_bytes) : "-",
          known(format_bytes(process.read_bytes)),
          known(format_bytes(process.written_bytes)),
          describe_end(process)};
}

}  // namespace

std::size_t rows_to_show(std::optional<std::size_t> top, bool json, std::size_t in_a_table) {
  const std::size_t rows = top.value_or(json ? 0 : in_a_table);
  return rows == 0 ? SIZE_MAX : rows;
}

void print_caveats(const Trace& trace) {
  for (const std::string& caveat : caveats_of(trace)) print_message(caveat);
}

void print_summary(Output& out, const Summary& summary) {
  // A kernel's own device time would only repeat its total.
  const bool shows_device = std::ranges::any_of(summary.rows, [](const SummaryRow& row) {
    return row.device_ns != 0 && row.device_ns != row.total_ns;
  });
  TextTable table(out, {{"Name", Style::Text},
                        {"Kind", Style::Text, 4},
                        {"Calls"},
                        {"Total"},
                        {"% of run", Style::Number, 1},
                        {"Self"},
                        {"Device", Style::Number, 0, !shows_device},
                        {"Mean", Style::Number, 2},
                        {"Min", Style::Number, 7},
                        {"P50", Style::Number, 6},
                        {"P99", Style::Number, 5},
                        {"Max", Style::Number, 3}});
  for (const SummaryRow& row : summary.rows) {
    table.add(
        {marked_name(row.name, row.calls, row.unfinished), std::string(to_string(row.kind)),
         format_count(row.calls), format_duration(row.total_ns), format_percent(row.share),
         format_duration(row.self_ns), row.device_ns != 0 ? format_duration(row.device_ns) : "-",
         format_duration(row.mean_ns), format_duration(row.min_ns), format_duration(row.p50_ns),
         format_duration(row.p99_ns), format_duration(row.max_ns)});
  }
  table.finish();
}

std::vector<Process> busiest(std::vector<Process> processes, std::size_t top) {
  std::ranges::stable_sort(processes, std::greater(), &Process::cpu_ns);
  processes.resize(std::min(top, processes.size()));
  return processes;
}

void print_busiest_processes(Output& out, const std::vector<Process>& processes, std::size_t top) {
  TextTable table = process_table(out);
  for (const Process& process : busiest(processes, top)) table.add(process_cells(process, 0));
  table.finish();
}

void print_process_tree(Output& out, const std::vector<Process>& processes, std::size_t limit) {
  // A parent has a lower id than its children. One that is missing leaves them at the top.
  std::map<ProcessId, std::vector<const Process*>> children;
  for (const Process& process : processes) {
    children[children.contains(process.parent) ? process.parent : ProcessId{}].push_back(&process);
    children.try_emplace(process.id);
  }
  TextTable table = process_table(out);
  std::vector<std::span<const Process* const>> levels{children[ProcessId{}]};
  for (std::size_t shown = 0; shown < std::min(limit, processes.size()) && !levels.empty();) {
    if (levels.back().empty()) {
      levels.pop_back();
      continue;
    }
    const Process& process = *levels.back().front();
    levels.back() = levels.back().subspan(1);
    table.add(process_cells(process, levels.size() - 1));
    ++shown;
    levels.emplace_back(children[process.id]);
  }
  table.finish();
}

void print_remainder(Output& out, std::size_t shown, std::size_t all, std::string_view what,
                     std::string_view hint) {
  if (shown >= all) return;
  out << fmt::format("... {} of {} {} shown{}\n", format_count(static_cast<std::int64_t>(shown)),
                     format_count(static_cast<std::int64_t>(all)), what,
                     hint.empty() ? "" : fmt::format(" ({})", hint));
}

std::string indentation(std::size_t depth) {
  constexpr std::size_t kDeepestIndent = 16;
  return std::string(2 * std::min(depth, kDeepestIndent), ' ') +
         (depth > kDeepestIndent ? fmt::format("[{}] ", depth) : "");
}

}  // namespace prof::cli
