#include <fmt/format.h>
#include <unistd.h>
#include <prof/export.hpp>

#include "cli/commands.hpp"
#include "cli/reports.hpp"
#include "collector/base/json_report.hpp"

namespace prof::cli {

void export_with_progress(const Trace& trace, const std::string& output, bool force) {
  const CatchInterrupts interrupts;
  export_trace(trace, output, {.replace = force, .progress = ProgressLine("Exporting").callback()});
}

void export_to(const Input& input, const std::string& output, bool force) {
  export_with_progress(input.open(), output, force);
  print_message(fmt::format("wrote {} ({})", output, size_of_file(output)));
  if (!input.json) return;
  Output out(STDOUT_FILENO);
  out << dump({{"path", output}, {"bytes", std::filesystem::file_size(output)}}) << "\n";
  out.flush();
}

}  // namespace prof::cli
