#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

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
  for (const auto& [policy, outcome] : report.policies) {
    Json& one = json["policies"].emplace_back(Json{{"policy", to_string(policy)}});
    one.update(to_json(outcome));
    one["repacks_blocks"] = outcome.repacks_blocks;
    if (outcome.compared_blocks == 0) continue;
    one["compared_blocks"] = outcome.compared_blocks;
    one["blocks_as_recorded"] = outcome.blocks_as_recorded;
  }
  return json;
}

void print_caveats(Output& out, const WhatIf& report) {
  std::vector<std::string_view> repacking;
  for (const auto& [policy, outcome] : report.policies) {
    if (outcome.repacks_blocks) repacking.push_back(to_string(policy));
    if (outcome.compared_blocks == 0) continue;
    print_paragraph(
        out << "\n",
        fmt::format(
            "{} is the policy that was recorded. Its replay put {} of {} where PyTorch did.",
            to_string(policy), format_count(outcome.blocks_as_recorded),
            count_of(outcome.compared_blocks, "block")));
  }
  if (!repacking.empty()) {
    print_paragraph(
        out << "\n",
        fmt::format(
            "Blocks from before the recording are packed afresh, without the gaps that their "
            "history left, so {} are too hopeful. Record the run from its start to compare "
            "policies.",
            repacking.size() == report.policies.size()
                ? "these figures"
                : fmt::format("the figures of {}", fmt::join(repacking, " and "))));
  }

  std::vector<std::string> units;
  units.reserve(report.pools.size());
  for (const WhatIf::Pool& pool : report.pools)
    units.push_back(format_size(pool.segment_bytes) +
                    (pool.name.empty() ? "" : " in " + pool.name));
  std::vector<std::string> notes;
  if (!units.empty()) {
    notes.push_back(fmt::format("Blocks are multiples of {}, and segments of {}.",
                                format_size(report.alignment_bytes), fmt::join(units, ", ")));
  }
  if (report.recorded.failures > 0)
    notes.emplace_back("What the program would have asked for after a failure is not known.");
  if (!notes.empty()) print_paragraph(out << "\n", fmt::to_string(fmt::join(notes, " ")));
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
  print_caveats(out, report);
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
