#include "cli/device_views.hpp"

#include <fmt/format.h>
#include <prof/summary.hpp>

#include <algorithm>
#include <cmath>

#include "cli/list_view.hpp"
#include "collector/base/units.hpp"

namespace prof::cli {
namespace {}  // namespace

std::string no_device_work(std::string_view what) {
  return fmt::format(
      "There are no {} here. `prof devices` says what can be traced on this machine.", what);
}

void report_transfers(Output& out, const Trace& trace, bool json, std::size_t top) {
  const auto name_of = [](const TransferRow& row) {
    return row.kind == Kind::Memset
               ? fmt::format("Fill ({})", row.target)
               : fmt::format("{} ({} to {})", row.direction, row.source, row.target);
  };
  report_list(
      out, "transfers", summarize_transfers(trace, ProgressLine("Adding up").callback()), json, top,
      no_device_work("transfers"),
      {{"Transfer", Style::Text},
       {"Calls"},
       {"Bytes"},
       {"Mean size", Style::Number, 1},
       {"Total"},
       {"Bandwidth"}},
      [&](JsonRows& rows, const TransferRow& row) -> JsonRows& {
        rows.add("name", name_of(row))
            .add("kind", to_string(row.kind))
            .add("direction", row.direction);
        rows.add("source", row.source)
            .add("target", row.target)
            .add("calls", row.calls)
            .add("bytes", row.bytes);
        return rows.add("total_ns", row.total_ns)
            .add("bytes_per_s", std::round(row.bytes_per_second()));
      },
      [&](const TransferRow& row) -> std::vector<std::string> {
        return {name_of(row),
                format_count(row.calls),
                format_bytes(row.bytes),
                format_bytes(row.bytes / row.calls),
                format_duration(row.total_ns),
                format_bytes(std::llround(row.bytes_per_second())) + "/s"};
      });
}

void report_devices(Output& out, const Trace& trace, bool json, std::size_t top) {
  const std::vector<Process> processes = trace.processes();
  const auto pid_of = [&](const DeviceRow& row) {
    const auto process = std::ranges::find(processes, row.device.process, &Process::id);
    return process != processes.end() ? std::to_string(process->pid) : "-";
  };
  report_list(
      out, "devices", summarize_devices(trace, ProgressLine("Adding up").callback()), json, top,
      no_device_work("devices"),
      {{"Device", Style::Text},
       {"Name", Style::Text, 4},
       {"PID", Style::Number, 3},
       {"Window"},
       {"Busy"},
       {"% of window"},
       {"% of run", Style::Number, 2},
       {"Kernels", Style::Number, 1},
       {"Transfers", Style::Number, 1}},
      [](JsonRows& rows, const DeviceRow& row) -> JsonRows& {
        rows.add("device", row.device.label())
            .add("name", row.device.name)
            .add("process", static_cast<std::int64_t>(row.device.process));
        rows.add("kernels", row.kernels)
            .add("transfers", row.transfers)
            .add("window_ns", row.window_ns)
            .add("busy_ns", row.busy_ns);
        rows.add("kernel_ns", row.kernel_ns).add("transfer_ns", row.transfer_ns);
        return rows.add("utilization", row.utilization).add("share", row.share);
      },
      [&](const DeviceRow& row) -> std::vector<std::string> {
        return {row.device.label(),
                row.device.name,
                pid_of(row),
                format_duration(row.window_ns),
                format_duration(row.busy_ns),
                format_percent(row.utilization),
                format_percent(row.share),
                format_duration(row.kernel_ns),
                format_duration(row.transfer_ns)};
      });
}

}  // namespace prof::cli
