#include <fmt/format.h>
#include <unistd.h>
#include <prof/stacks.hpp>

#include "cli/commands.hpp"
#include "cli/reports.hpp"
#include "collector/base/json_report.hpp"
#include "collector/base/text.hpp"

namespace prof::cli {
namespace {

constexpr std::size_t kProcessesShown = 30;

void print_info(Output& out, const Trace& trace) {
  for (const Fact& fact : facts_of(trace))
    out << fmt::format("{:<10}{}\n", fact.label, printable(fact.text));
  const std::vector<Process> processes = trace.processes();
  out << "\n";
  print_process_tree(out, processes, kProcessesShown);
  print_remainder(out, kProcessesShown, processes.size(), "processes", "--json lists all");
}

}  // namespace

void info(const Input& input, bool check) {
  const Trace trace = input.open();
  if (check) {
    trace.check(ProgressLine("Checking").callback());
    print_message("the whole file was read, and is sound");
  }
  Output out(STDOUT_FILENO);
  if (input.json) {
    Json json = describe(trace.info(), trace.processes(), trace.devices(), trace.losses());
    json["samples"] = count_samples(trace);
    out << json.dump(2, ' ', false, Json::error_handler_t::replace) << "\n";
  } else {
    print_info(out, trace);
  }
  out.flush();
}

}  // namespace prof::cli
