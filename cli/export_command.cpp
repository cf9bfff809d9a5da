#include <fmt/format.h>
#include <unistd.h>
#include <prof/export.hpp>

#include "cli/commands.hpp"
#include "cli/reports.hpp"
#include "collector/base/json_report.hpp"
#include "collector/base/units.hpp"

namespace prof::cli {

void export_with_progress(const Trace& trace, const std::string& output, ExportOptions options) {
  const CatchInterrupts interrupts;
  ProgressLine line("Exporting");
  options.progress = line.callback();
  export_trace(trace, output, options);
}

namespace {

void report_written(const Input& input, const std::string& output) {
  print_message(fmt::format("wrote {} ({})", output, size_of_file(output)));
  if (!input.json) return;
  Output out(STDOUT_FILENO);
  out << dump({{"path", output}, {"bytes", std::filesystem::file_size(output)}}) << "\n";
  out.flush();
}

}  // namespace

void export_to(const Input& input, const std::string& output, const ExportOptions& options) {
  export_with_progress(input.open(), output, options);
  report_written(input, output);
}

void export_artifacts_to(const Input& input, const std::string& folder, bool force) {
  const std::size_t files = export_artifacts(input.open(), folder, force);
  print_message(
      fmt::format("wrote {} in {}", count_of(static_cast<std::int64_t>(files), "file"), folder));
  if (!input.json) return;
  Output out(STDOUT_FILENO);
  out << dump({{"path", folder}, {"files", files}}) << "\n";
  out.flush();
}

void import_to(const Input& input, const std::string& output, bool force) {
  if (input.range) throw Error("prof import takes a whole file; prof export cuts out a --range");
  {
    const CatchInterrupts interrupts;
    import_trace(input.file, output,
                 {.replace = force, .progress = ProgressLine("Importing").callback()});
  }
  print_caveats(Trace::open(output));
  report_written(input, output);
}

}  // namespace prof::cli
