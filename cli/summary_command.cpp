#include <fmt/format.h>
#include <unistd.h>
#include <prof/breakdowns.hpp>

#include <algorithm>

#include "cli/breakdown_views.hpp"
#include "cli/commands.hpp"
#include "cli/device_views.hpp"
#include "cli/executor_views.hpp"
#include "cli/json_rows.hpp"
#include "cli/reports.hpp"
#include "cli/sample_view.hpp"
#include "collector/base/json_report.hpp"

namespace prof::cli {
namespace {

constexpr std::size_t kRowsShown = 25;
constexpr std::string_view kHint = "--top N shows more, --top 0 all";

void report_processes(Output& out, const Trace& trace, bool json, std::size_t top) {
  const std::vector<Process> processes = trace.processes();
  if (!json) {
    print_busiest_processes(out, processes, top);
    print_remainder(out, top, processes.size(), "processes", kHint);
    return;
  }
  Json rows = Json::array();
  for (const Process& process : busiest(processes, top)) rows.push_back(to_json(process));
  out << dump({{"view", "processes"}, {"rows", rows}}) << "\n";
}

void write_json(Output& out, std::string_view view, const Summary& summary, TimeRange extent) {
  out << fmt::format(R"({{"view":"{}","start_ns":{},"duration_ns":{},"names":{},"rows":)", view,
                     extent.start_ns, extent.end_ns - extent.start_ns, summary.names);
  JsonRows rows(out);
  for (const SummaryRow& row : summary.rows) add_summary_row(rows, row).end_row();
  rows.finish();
  out << "}\n";
}

void report_samples(Output& out, const Trace& trace, bool json, SortKey sort, std::size_t top) {
  const SampleSummary summary = summarize_samples(
      trace, {.sort = sort, .top = top, .progress = ProgressLine("Adding up").callback()});
  if (json) return write_samples_json(out, summary);
  print_samples(out, summary);
  print_remainder(out, top, summary.functions, "functions", kHint);
}

void report_spans(Output& out, const Trace& trace, bool json, const SummaryArguments& arguments,
                  std::size_t top) {
  const std::optional<Kind> kind =
      arguments.view == View::Kernels ? std::optional(Kind::Kernel) : std::nullopt;
  const bool of_scopes = arguments.view == View::Scopes;
  const Summary summary = (of_scopes ? summarize_scopes : summarize)(
      trace, {.sort = arguments.sort.value_or(SortKey::Total),
              .top = top,
              .kind = kind,
              .progress = ProgressLine("Adding up").callback()});
  if (json)
    return write_json(out,
                      kind        ? "kernels"
                      : of_scopes ? "scopes"
                                  : "spans",
                      summary, trace.extent());
  if (summary.names == 0 && kind) {
    out << no_device_work("kernels") << "\n";
    return;
  }
  if (summary.names == 0) {
    out << "There are no scopes or NVTX ranges here. The busiest processes:\n\n";
    report_processes(out, trace, false, top);
    if (count_samples(trace) > 0) out << "\n--view samples lists the busiest functions.\n";
    return;
  }
  print_summary(out, summary);
  print_remainder(out, top, summary.names, "names", kHint);
}

}  // namespace

void summary(const Input& input, const SummaryArguments& arguments) {
  constexpr std::array kSorted{View::Spans, View::Scopes, View::Operators, View::Kernels,
                               View::Samples};
  const SortKey sort = arguments.sort.value_or(SortKey::Total);
  if (sort != SortKey::Total && !std::ranges::contains(kSorted, arguments.view))
    throw Error("--sort is for the spans, scopes, operators and kernels views, and for samples");
  if (!arguments.classes.empty() && arguments.view != View::Executor)
    throw Error("--class is for the executor view");
  const Trace trace = input.open();
  const std::size_t top = rows_to_show(arguments.top, input.json, kRowsShown);
  Output out(STDOUT_FILENO);
  if (arguments.view == View::Processes) {
    report_processes(out, trace, input.json, top);
  } else if (arguments.view == View::Samples) {
    report_samples(out, trace, input.json, arguments.sort.value_or(SortKey::Self), top);
  } else if (arguments.view == View::Transfers) {
    report_transfers(out, trace, input.json, top);
  } else if (arguments.view == View::Devices) {
    report_devices(out, trace, input.json, top);
  } else if (arguments.view == View::Executor) {
    report_executor(out, trace, input.json, top, arguments.classes);
  } else if (arguments.view == View::Precision) {
    report_precision(out, trace, input.json, top);
  } else if (arguments.view == View::Artifacts) {
    report_artifacts(out, trace, input.json, top);
  } else if (arguments.view == View::Kinds) {
    report_kinds(out, trace, input.json, top);
  } else if (arguments.view == View::Phases) {
    report_phases(out, trace, input.json, top);
  } else if (arguments.view == View::Overlap) {
    report_overlap(out, trace, input.json, top);
  } else if (arguments.view == View::Operators) {
    report_operators(out, trace, input.json, sort, top);
  } else if (arguments.view == View::Memory) {
    report_scope_memory(out, trace, input.json, top);
  } else {
    report_spans(out, trace, input.json, arguments, top);
  }
  out.flush();
  print_caveats(trace);
}

}  // namespace prof::cli
