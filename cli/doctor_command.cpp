#include "cli/doctor_command.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "cli/mem/common.hpp"
#include "cli/reports.hpp"
#include "cli/text_table.hpp"
#include "collector/base/json_report.hpp"
#include "collector/base/text.hpp"
#include "collector/base/units.hpp"
#include "collector/phrases/doctor_phrases.hpp"

namespace prof::cli {
namespace {

using Style = TextTable::Style;

constexpr std::size_t kCulpritsShown = 5;
constexpr std::size_t kStepsShown = 10;
constexpr std::size_t kWidestText = 100;

template <class Id>
Json id_json(Id id) {
  return id != Id{} ? Json(std::to_underlying(id)) : Json();
}

Json rank_json(std::optional<std::int64_t> rank) { return rank ? Json(*rank) : Json(); }

Json culprits_json(const std::vector<Culprit>& culprits) {
  Json list = Json::array();
  for (const Culprit& one : culprits) {
    list.push_back({{"name", one.name},
                    {"time_ns", one.time_ns},
                    {"count", one.count},
                    {"span", id_json(one.span)},
                    {"start_ns", one.range.start_ns},
                    {"end_ns", one.range.end_ns}});
  }
  return list;
}

Json with_split(Json json, const TimeSplit& split) {
  json["window_ns"] = split.window_ns;
  json["compute_ns"] = split.compute_ns;
  json["exposed_communication_ns"] = split.exposed_communication_ns;
  json["exposed_transfer_ns"] = split.exposed_transfer_ns;
  json["idle_ns"] = split.idle_ns;
  for (const IdleCause cause : kIdleCauses)
    json[fmt::format("idle_{}_ns", to_string(cause))] = split.idle_for(cause);
  return json;
}

// Its steps are written one by one, since there may be many.
void write_device(Output& out, const DeviceTime& time) {
  Json json = with_split({{"rank", rank_json(time.rank)},
                          {"device", time.device.label()},
                          {"name", time.device.name},
                          {"process", id_json(time.device.process)},
                          {"start_ns", time.start_ns}},
                         time);
  json["communication_ns"] = time.communication_ns;
  json["transfer_ns"] = time.transfer_ns;
  json["idle_scopes"] = culprits_json(time.idle_scopes);
  json["step_count"] = time.step_count;
  std::string text = dump(json);
  text.pop_back();
  out << text << R"(,"steps":[)";
  for (const StepTime& step : time.steps) {
    out << (&step == time.steps.data() ? "\n" : ",\n")
        << dump(with_split({{"step", step.number},
                            {"span", id_json(step.span)},
                            {"start_ns", step.range.start_ns},
                            {"end_ns", step.range.end_ns}},
                           step));
  }
  out << "]}";
}

Json path_json(const CriticalPath& path) {
  Json json{{"process", id_json(path.process)},
            {"rank", rank_json(path.rank)},
            {"start_ns", path.range.start_ns},
            {"duration_ns", path.duration_ns()}};
  for (const PathPart part : kPathParts)
    json[fmt::format("{}_ns", to_string(part))] = path.time_in(part);
  json["owners"] = culprits_json(path.owners);
  return json;
}

void write_json(Output& out, const Diagnosis& diagnosis) {
  Json findings = Json::array();
  for (const Finding& one : diagnosis.findings) {
    findings.push_back({{"id", one.id},
                        {"title", one.title},
                        {"cost_ns", one.cost_ns},
                        {"share", one.share},
                        {"evidence", one.evidence},
                        {"advice", one.advice},
                        {"process", id_json(one.process)},
                        {"rank", rank_json(one.rank)},
                        {"device", one.device.empty() ? Json() : Json(one.device)},
                        {"culprits", culprits_json(one.culprits)}});
  }
  Json ranks = Json::array();
  for (const RankWaits& one : diagnosis.ranks) {
    ranks.push_back({{"rank", one.rank},
                     {"process", id_json(one.process)},
                     {"collectives", one.collectives},
                     {"last_arrivals", one.last_arrivals},
                     {"waited_ns", one.waited_ns},
                     {"caused_ns", one.caused_ns}});
  }
  out << R"({"findings":)" << dump(findings) << ",\n\"critical_path\":"
      << dump(diagnosis.critical_path ? path_json(*diagnosis.critical_path) : Json())
      << ",\n\"ranks\":" << dump(ranks) << ",\n\"devices\":[";
  for (const DeviceTime& device : diagnosis.devices) {
    out << (&device == diagnosis.devices.data() ? "\n" : ",\n");
    write_device(out, device);
  }
  out << "]}\n";
}

std::size_t text_width(const Output& out) {
  return std::clamp<std::size_t>(out.width().value_or(kWidestText), 40, kWidestText);
}

// The later lines are indented as far as the first's `lead` reaches.
void print_item(Output& out, std::string_view lead, std::string_view text) {
  mem::print_paragraph(out, text, lead, std::string(lead.size(), ' '));
}

void print_findings(Output& out, const Diagnosis& diagnosis) {
  if (diagnosis.findings.empty()) mem::print_paragraph(out, explain_no_findings(diagnosis));
  for (std::size_t number = 1; const Finding& finding : diagnosis.findings) {
    if (number > 1) out << "\n";
    print_item(out, fmt::format("{}. ", number++), headline_of(finding));
    print_item(out, "   ", finding.evidence);
    for (const Culprit& culprit : finding.culprits) {
      if (culprit.time_ns == 0 || culprit.time_ns < finding.culprits.front().time_ns / 20) continue;
      const std::string line = fmt::format("   {:>9}  at {:<8}  ", format_duration(culprit.time_ns),
                                           format_duration(culprit.range.start_ns));
      out << line << shortened(printable(culprit.name), text_width(out) - line.size()) << "\n";
    }
    print_item(out, "   Try: ", finding.advice);
  }
}

void print_culprits(Output& out, const char* title, const std::vector<Culprit>& culprits,
                    std::int64_t whole_ns) {
  if (culprits.empty()) return;
  TextTable table(out, {{"Time"}, {"Count", Style::Number, 1}, {title, Style::Text}});
  for (const Culprit& one : culprits) {
    table.add({part_of(one.time_ns, whole_ns), format_count(one.count),
               shortened(printable(one.name), kWidestText)});
  }
  table.finish();
}

template <class Splits, class Name>
void print_splits(Output& out, const char* title, const Splits& splits, Name name_of) {
  TextTable table(out, {{title, Style::Text},
                        {"Window", Style::Number, 1},
                        {"Compute"},
                        {"Exposed comm."},
                        {"Exposed transfer"},
                        {"Idle"}});
  for (const auto& split : splits) {
    const auto part = [&](std::int64_t time) { return part_of(time, split.window_ns); };
    table.add({name_of(split), format_duration(split.window_ns), part(split.compute_ns),
               part(split.exposed_communication_ns), part(split.exposed_transfer_ns),
               part(split.idle_ns)});
  }
  table.finish();
}

std::string name_of(const DeviceTime& time) { return place_of(time.rank, time.device.label()); }

void print_device(Output& out, const DeviceTime& time) {
  if (time.idle_ns > 0) {
    out << "\n";
    mem::print_paragraph(out, fmt::format("Idle on {}: {}", name_of(time), describe_idle(time)));
    print_culprits(out, "Where the host was", time.idle_scopes, time.idle_ns);
  }
  if (time.steps.empty()) return;
  out << "\nSteps on " << printable(name_of(time)) << "\n";
  print_splits(out, "Step", time.steps,
               [](const StepTime& step) { return std::to_string(step.number); });
  print_remainder(out, time.steps.size(), static_cast<std::size_t>(time.step_count), "steps",
                  "see --steps and --range");
}

void print_ranks(Output& out, const std::vector<RankWaits>& ranks) {
  if (ranks.empty()) return;
  out << "\n";
  TextTable table(out, {{"Rank"}, {"Collectives"}, {"Came last"}, {"Waited"}, {"Kept waiting"}});
  for (const RankWaits& one : ranks) {
    table.add({std::to_string(one.rank), format_count(one.collectives),
               format_count(one.last_arrivals), format_duration(one.waited_ns),
               format_duration(one.caused_ns)});
  }
  table.finish();
}

void print_diagnosis(Output& out, const Diagnosis& diagnosis, bool details_all) {
  print_findings(out, diagnosis);
  if (!diagnosis.critical_path) return;
  const CriticalPath& path = *diagnosis.critical_path;
  if (!diagnosis.devices.empty()) {
    out << "\n";
    print_splits(out, "Device", diagnosis.devices, name_of);
  }
  for (const DeviceTime& device : diagnosis.devices) {
    if (details_all || device.device.process == path.process) print_device(out, device);
  }
  print_ranks(out, diagnosis.ranks);
  out << "\n";
  mem::print_paragraph(out, describe_path(path));
  print_culprits(out, "Owner", path.owners, path.duration_ns());
}

}  // namespace

void examine(const Input& input, const DoctorArguments& arguments) {
  const Trace trace = input.open();
  const DoctorOptions defaults;
  const Diagnosis diagnosis = diagnose(
      trace,
      {.top = rows_to_show(arguments.top, false, input.json ? defaults.top : kCulpritsShown),
       .steps = rows_to_show(arguments.steps, false, input.json ? defaults.steps : kStepsShown),
       .launched_only = arguments.launched_only,
       .progress = ProgressLine("Examining").callback()});
  Output out(STDOUT_FILENO);
  if (input.json) {
    write_json(out, diagnosis);
  } else {
    print_diagnosis(out, diagnosis, arguments.steps.has_value());
  }
  out.flush();
  print_caveats(trace);
}

}  // namespace prof::cli
