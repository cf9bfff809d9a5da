#include "cli/merge_command.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "cli/reports.hpp"
#include "cli/text_table.hpp"
#include "collector/base/json_report.hpp"
#include "collector/base/units.hpp"
#include "collector/merge/merge.hpp"

namespace prof::cli {
namespace {

using merge::Basis;
using merge::Placement;

Json describe_merge(const merge::Report& report, const std::string& output) {
  Json inputs = Json::array();
  for (const Placement& input : report.inputs) {
    inputs.push_back({{"file", input.file.string()},
                      {"ranks", input.ranks},
                      {"host", input.host},
                      {"placed_by", to_string(input.basis)},
                      {"start_ns", input.start_ns},
                      {"offset_ns", input.offset_ns},
                      {"drift_ppm", input.drift_ppm},
                      {"matches", input.matches},
                      {"spread_ns", input.spread_ns}});
  }
  return {{"path", output},
          {"bytes", std::filesystem::file_size(output)},
          {"world_size", report.world_size},
          {"missing_ranks", report.missing_ranks},
          {"warnings", report.warnings},
          {"inputs", std::move(inputs)}};
}

std::string describe_basis(const Placement& input) {
  if (input.basis == Basis::Collectives) return count_of(input.matches, "collective");
  std::string text(to_string(input.basis));
  std::ranges::replace(text, '_', ' ');
  return text;
}

void print_placements(Output& out, const std::vector<Placement>& inputs) {
  const bool has_fit = std::ranges::contains(inputs, Basis::Collectives, &Placement::basis);
  const bool has_host = !std::ranges::all_of(inputs, &std::string::empty, &Placement::host);
  TextTable table(out, {{"Rank", Style::Text},
                        {"File", Style::Text},
                        {"Host", Style::Text, 2, !has_host},
                        {"Starts at", Style::Number, 3},
                        {"Placed by", Style::Text},
                        {"Clock ahead", Style::Number, 0, !has_fit},
                        {"Drift", Style::Number, 0, !has_fit},
                        {"Spread", Style::Number, 1, !has_fit}});
  for (const Placement& input : inputs) {
    const bool is_fitted = input.basis == Basis::Collectives;
    table.add({merge::list_ranks(input.ranks), input.file.string(), input.host,
               format_duration(input.start_ns), describe_basis(input),
               is_fitted || input.offset_ns != 0
                   ? (input.offset_ns < 0 ? "-" : "") + format_duration(std::abs(input.offset_ns))
                   : "",
               input.drift_ppm != 0 ? fmt::format("{:.1f} ppm", input.drift_ppm) : "",
               is_fitted ? format_duration(input.spread_ns) : ""});
  }
  table.finish();
}

merge::Report merge_with_progress(const MergeArguments& arguments) {
  const CatchInterrupts interrupts;
  ProgressLine line("Merging");
  const std::vector<std::filesystem::path> files(arguments.files.begin(), arguments.files.end());
  return merge::merge_traces(files, arguments.output,
                             {.replace = arguments.force,
                              .world_size = arguments.world_size,
                              .progress = line.callback()});
}

}  // namespace

void merge_files(const MergeArguments& arguments) {
  const merge::Report report = merge_with_progress(arguments);
  Output out(STDOUT_FILENO);
  if (arguments.json) {
    out << dump(describe_merge(report, arguments.output)) << "\n";
  } else {
    print_placements(out, report.inputs);
  }
  out.flush();
  for (const std::string& warning : report.warnings) print_message(warning);
  if (!arguments.json)
    print_message(fmt::format("wrote {} ({})", arguments.output, size_of_file(arguments.output)));
}

}  // namespace prof::cli
