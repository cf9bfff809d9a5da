// `prof mem oom`, and the verdict that `prof run` prints.
#include <fmt/format.h>

#include "cli/mem/common.hpp"

namespace prof::cli::mem {
namespace {

constexpr std::size_t kFailuresShown = 2;
constexpr std::size_t kFailuresInJson = 100;
constexpr std::size_t kBlamedShown = 8;
constexpr std::size_t kVerdictsAfterRun = 3;

Json to_json(const AllocatorInfo& allocator, const MemoryFailure& failure) {
  Json json = identify(allocator);
  json.update({{"time_ns", failure.time_ns}, {"span", id_json(failure.span)}});
  json.update(mem::to_json(failure.site));
  json.update({{"requested_bytes", failure.requested_bytes},
               {"pool", failure.pool},
               {"stream", failure.stream},
               {"allocated_bytes", failure.allocated_bytes},
               {"reserved_bytes", failure.reserved_bytes},
               {"capacity_bytes", id_json(allocator.capacity_bytes)},
               {"free_bytes", failure.free_bytes},
               {"largest_free_bytes", failure.largest_free_bytes},
               {"largest_usable_bytes", failure.largest_usable_bytes},
               {"verdict", to_string(failure.verdict)},
               {"explanation", failure.explanation},
               {"blamed", Json::array()},
               {"remedies", Json::array()},
               {"attempts", Json::array()}});
  for (const Blamed& blamed : failure.blamed) {
    Json& one = json["blamed"].emplace_back(mem::to_json(blamed));
    if (blamed.bytes_per_step) one["bytes_per_step"] = *blamed.bytes_per_step;
    if (!blamed.addresses.empty()) one["addresses"] = blamed.addresses;
  }
  for (const Remedy& remedy : failure.remedies) {
    json["remedies"].push_back({{"name", remedy.name},
                                {"gained_bytes", remedy.gained_bytes},
                                {"fits", remedy.fits},
                                {"in_effect", remedy.in_effect},
                                {"advice", remedy.advice.empty() ? Json() : Json(remedy.advice)}});
  }
  for (const MemoryIncident& attempt : failure.attempts)
    json["attempts"].push_back(mem::to_json(attempt));
  return json;
}

void print_blamed(Output& out, const MemoryFailure& failure) {
  if (failure.blamed.empty()) return;
  const bool has_growth = std::ranges::any_of(
      failure.blamed, [](const Blamed& one) { return one.bytes_per_step.has_value(); });
  const bool is_fragmented = failure.verdict == Verdict::Fragmentation;
  out << "\n";
  TextTable table(out, {{failure.verdict == Verdict::Capacity ? "Held" : "To blame"},
                        {"Blocks"},
                        {"Growth", Style::Number, 0, !has_growth},
                        {"First at", Style::Number, 1, !is_fragmented},
                        {"Made in", Style::Text}});
  for (const Blamed& one :
       std::span(failure.blamed).first(std::min(kBlamedShown, failure.blamed.size()))) {
    table.add({format_size(one.bytes), count_text(one.count),
               one.bytes_per_step ? rate_text(*one.bytes_per_step) + " a step" : "",
               one.addresses.empty() ? "" : hex(one.addresses.front()), one.site.label()});
  }
  table.finish();
  print_remainder(out, kBlamedShown, failure.blamed.size(), "sites", "--json lists more");
}

void print_remedies(Output& out, const MemoryFailure& failure) {
  out << "\n";
  if (!failure.attempts.empty()) print_paragraph(out, attempts_of(failure));
  std::string_view title = "What would have worked:\n";
  for (const Remedy& remedy : failure.remedies) {
    if (remedy.advice.empty()) continue;
    out << std::exchange(title, "");
    print_paragraph(out, remedy.advice, "  - ", "    ");
  }
  if (const std::string hint = last_resort_for(failure); !hint.empty()) print_paragraph(out, hint);
}

void print_failure(Output& out, Sections& sections, const std::string& title,
                   const AllocatorInfo& allocator, const MemoryFailure& failure) {
  sections.begin(fmt::format("{} ran out of memory{}{}", title,
                             failure.time_ns > 0 ? " at " + format_duration(failure.time_ns) : "",
                             failure.site.is_located() ? ", in " + failure.site.label() : ""));
  for (const Fact& fact : facts_of(allocator, failure))
    print_paragraph(out, fact.text, fmt::format("  {:<11}", fact.label), std::string(13, ' '));
  print_blamed(out, failure);
  print_remedies(out, failure);
}

}  // namespace

void oom(const Context& context) {
  const std::size_t most =
      rows_to_show(context.arguments.top, false, context.json ? kFailuresInJson : kFailuresShown);
  const Titles titles(context.trace);
  Sections sections(context.out);
  std::vector<Json> failures;
  std::int64_t count = 0;
  for (const AllocatorInfo& allocator : context.allocators) {
    const MemoryFailures report =
        memory_failures(context.trace, allocator.id, most, ProgressLine("Explaining").callback());
    count += report.count;
    for (const MemoryFailure& failure : report.failures) {
      if (context.json) {
        failures.push_back(to_json(allocator, failure));
      } else {
        print_failure(context.out, sections, titles.of(allocator), allocator, failure);
      }
    }
    if (!context.json && report.count > std::ssize(report.failures)) {
      sections.begin(fmt::format("That is {} of its {} failures; --top 0 explains all.",
                                 report.failures.size(), format_count(report.count)));
    }
  }
  std::ranges::stable_sort(
      failures, {}, [](const Json& failure) { return failure["time_ns"].get<std::int64_t>(); });
  if (context.json)
    return print_json(context.out, {{"failure_count", count}, {"failures", failures}});
  if (count == 0 && !context.allocators.empty()) context.out << "No request failed.\n";
}

void print_verdicts(Output& out, const Trace& trace) {
  const Titles titles(trace);
  std::size_t failed = 0;
  for (const AllocatorInfo& allocator : trace.allocators()) {
    if (allocator.failures == 0 || ++failed > kVerdictsAfterRun) continue;
    for (const MemoryFailure& failure : memory_failures(trace, allocator.id, 1).failures) {
      Sections sections(out << "\n");
      print_failure(out, sections, "prof: " + titles.of(allocator), allocator, failure);
    }
    if (allocator.failures > 1)
      out << fmt::format("That was the last of its {} failures.\n",
                         format_count(allocator.failures));
  }
  print_remainder(out, kVerdictsAfterRun, failed, "allocators that failed", "see prof mem oom");
}

}  // namespace prof::cli::mem
