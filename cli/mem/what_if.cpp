#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "cli/mem/common.hpp"

namespace prof::cli::mem {
namespace {

std::optional<std::uint64_t> size_above_zero(std::string_view option,
                                             const std::optional<std::string>& text) {
  if (!text) return std::nullopt;
  const std::uint64_t bytes = parse_size(*text);
  if (bytes == 0) throw Error(fmt::format("{} must be more than 0", option));
  return bytes;
}

WhatIfOptions options_of(const Arguments& arguments) {
  const bool is_unlimited = absl::AsciiStrToLower(arguments.capacity.value_or("")) == "none";
  WhatIfOptions options{
      .capacity_bytes = is_unlimited ? 0 : size_above_zero("--capacity", arguments.capacity),
      .segment_bytes = size_above_zero("--segment", arguments.segment),
      .split_limit_bytes = size_above_zero("--split-limit", arguments.split_limit)};
  if (arguments.policy) options.policies = {*arguments.policy};
  return options;
}

Json to_json(const Outcome& outcome) {
  return {{"peak_reserved_bytes", outcome.peak_reserved_bytes},
          {"fails", outcome.failures > 0},
          {"failures", outcome.failures},
          {"first_failure_ns", outcome.first_failure_ns ? Json(*outcome.first_failure_ns) : Json()},
          {"first_failure_bytes", id_json(outcome.first_failure_bytes)}};
}

Json to_json(const AllocatorInfo& allocator, const WhatIf& report) {
  Json json = identify(allocator, "name");
  json.update({{"capacity_bytes", id_json(report.capacity_bytes)},
               {"lower_bound_bytes", report.lower_bound_bytes},
               {"alignment_bytes", report.alignment_bytes},
               {"repacks_blocks", report.repacks_blocks},
               {"pools", Json::array()},
               {"recorded", to_json(report.recorded)},
               {"policies", Json::array()}});
  for (const WhatIf::Pool& pool : report.pools)
    json["pools"].push_back({{"name", pool.name}, {"segment_bytes", pool.segment_bytes}});
  for (const auto& [policy, outcome] : report.policies)
    json["policies"].emplace_back(Json{{"policy", to_string(policy)}}).update(to_json(outcome));
  return json;
}

void print_report(Output& out, const WhatIf& report) {
  out << "\n";
  TextTable table(out, {{"Policy", Style::Text}, {"Peak reserved"}, {"Outcome", Style::Text}});
  const auto add = [&](std::string_view name, const Outcome& outcome) {
    table.add({std::string(name), format_size(outcome.peak_reserved_bytes),
               !outcome.first_failure_ns
                   ? (&outcome == &report.recorded   ? "ran without a failure"
                      : report.recorded.failures > 0 ? "fits what was recorded"
                                                     : "fits")
                   : fmt::format("fails at {}, on {}{}", format_duration(*outcome.first_failure_ns),
                                 format_size(outcome.first_failure_bytes),
                                 outcome.failures > 1
                                     ? fmt::format(" ({} failures)", format_count(outcome.failures))
                                     : "")});
  };
  add("(as recorded)", report.recorded);
  for (const auto& [policy, outcome] : report.policies) add(to_string(policy), outcome);
  const bool is_hopeless =
      report.capacity_bytes != 0 && report.lower_bound_bytes > report.capacity_bytes;
  table.add({"(lower bound)", format_size(report.lower_bound_bytes),
             is_hopeless ? "the peak of live bytes: no policy can fit" : "the peak of live bytes"});
  table.finish();

  if (report.repacks_blocks) {
    print_paragraph(
        out << "\n",
        "Blocks from before the recording are packed afresh, without the gaps that their history "
        "left, so "
        "these figures are too hopeful. Record the run from its start to compare policies.");
  }

  std::string units;
  for (const WhatIf::Pool& pool : report.pools) {
    units += fmt::format("{}{}{}", units.empty() ? "" : ", ", format_size(pool.segment_bytes),
                         pool.name.empty() ? "" : " in " + pool.name);
  }
  out << "\n";
  print_paragraph(
      out, fmt::format("Blocks are multiples of {}, and segments of {}.{}",
                       format_size(report.alignment_bytes), units,
                       report.recorded.failures > 0
                           ? " What the program would have asked for after a failure is not known."
                           : ""));
}

}  // namespace

void what_if(const Context& context) {
  WhatIfOptions options = options_of(context.arguments);
  const Titles titles(context.trace);
  Sections sections(context.out);
  Json allocators = Json::array();
  for (const AllocatorInfo& allocator : to_report(context)) {
    const WhatIf report = [&] {
      ProgressLine line("Replaying");
      options.progress = line.callback();
      return memory_what_if(context.trace, allocator.id, options);
    }();
    if (context.json) {
      allocators.push_back(to_json(allocator, report));
      continue;
    }
    sections.begin(fmt::format("{}, replayed with {}", titles.of(allocator),
                               report.capacity_bytes != 0
                                   ? "a capacity of " + format_size(report.capacity_bytes)
                                   : "no limit"));
    print_report(context.out, report);
  }
  if (context.json) print_json(context.out, {{"allocators", allocators}});
}

}  // namespace prof::cli::mem
