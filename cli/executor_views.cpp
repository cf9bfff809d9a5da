#include "cli/executor_views.hpp"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <prof/executor.hpp>

#include "cli/list_view.hpp"
#include "collector/base/json_report.hpp"
#include "collector/base/units.hpp"
#include "collector/phrases/phrases.hpp"

namespace prof::cli {
namespace {

std::pair<std::string, TimeClass> parse_class(const std::string& given) {
  const std::size_t equals = given.rfind('=');
  std::vector<std::string_view> names;
  for (std::size_t index = 0; index < kTimeClasses; ++index) {
    const auto time_class = static_cast<TimeClass>(index);
    if (time_class == TimeClass::Step || time_class == TimeClass::Launch) continue;
    names.push_back(to_string(time_class));
    if (equals != std::string::npos &&
        absl::AsciiStrToLower(given.substr(equals + 1)) == names.back())
      return {given.substr(0, equals), time_class};
  }
  throw Error(fmt::format("--class cannot be '{}'; it takes NAME=CLASS, with one of {}", given,
                          fmt::join(names, ", ")));
}

double share_of(const ClassTime& time, const StepAccount& account) {
  return static_cast<double>(time.normalized_ns.value_or(0)) /
         static_cast<double>(std::max<std::int64_t>(account.total_ns(), 1));
}

void write_json(Output& out, const Trace& trace, const std::vector<StepAccount>& accounts,
                const RunCost& cost, std::size_t top) {
  out << fmt::format(R"({{"view":"executor","duration_ns":{},"peak_bytes":{},"rows":)",
                     cost.total_ns, dump(cost.peak_bytes));
  JsonRows rows(out);
  for (const StepAccount& account : accounts) {
    for (const ClassTime& time : account.classes) {
      rows.add_id("process", account.process)
          .add("name", to_string(time.time_class))
          .add("count", time.count);
      rows.add("total_ns", time.total_ns)
          .add("normalized_ns", time.normalized_ns)
          .add("share", share_of(time, account))
          .end_row();
    }
  }
  rows.finish();
  out << R"(,"operators":)";
  JsonRows operators(out);
  for (const OperatorCost& one :
       std::span(cost.operators).first(std::min(top, cost.operators.size()))) {
    operators.add_id("process", one.process)
        .add("op_id", one.id)
        .add("name", one.name)
        .add("calls", one.calls);
    operators.add("host_ns", one.host_ns)
        .add("device_ns", one.device_ns)
        .add("mean_ns", one.mean_ns());
    operators.add("placement", one.placement).end_row();
  }
  operators.finish();
  out << R"(,"jobs":)";
  JsonRows jobs(out);
  for_each_job(trace, [&, left = top](const PipelineJob& job) mutable {
    if (left == 0) return;
    --left;
    jobs.add_id("process", job.process)
        .add_id("track", job.track)
        .add("type", job.type)
        .add("micro_batch", job.micro_batch);
    jobs.add("start_ns", job.start_ns).add("end_ns", job.end_ns).end_row();
  });
  jobs.finish();
  out << R"(,"tuning_caches":)";
  JsonRows caches(out);
  for (const TuningCache& cache : tuning_caches(trace)) {
    caches.add_id("process", cache.process)
        .add("name", cache.name)
        .add("step", cache.step)
        .add("size", cache.size);
    caches.add("hits", cache.hits)
        .add("misses", cache.misses)
        .add("hit_rate", cache.hit_rate())
        .end_row();
  }
  caches.finish();
  out << "}\n";
}

void print_account(Output& out, const StepAccount& account, const Process& process) {
  const std::int64_t steps = std::max<std::int64_t>(account[TimeClass::Step].count, 1);
  out << printable(fmt::format("{} (pid {}): {}", process.name, process.pid,
                               phrases::describe_steps(account)))
      << "\n\n";
  TextTable table(out, {{"Class", Style::Text},
                        {"Count", Style::Number, 1},
                        {"Total"},
                        {"Normalised"},
                        {"Each step", Style::Number, 2},
                        {"% of step"}});
  for (const ClassTime& time : account.classes) {
    if (time.time_class == TimeClass::Step || (time.count == 0 && time.total_ns == 0)) continue;
    const auto part = [&](const std::string& text) { return time.normalized_ns ? text : "-"; };
    const std::int64_t ns = time.normalized_ns.value_or(0);
    table.add({std::string(to_string(time.time_class)), format_count(time.count),
               format_duration(time.total_ns), part(format_duration(ns)),
               part(format_duration(ns / steps)), part(format_percent(share_of(time, account)))});
  }
  table.finish();
  out << "\n";
}

void print_operators(Output& out, const RunCost& cost, std::size_t top) {
  if (cost.operators.empty()) return;
  out << "\n";
  TextTable table(out, {{"Operator", Style::Text},
                        {"Id"},
                        {"Place", Style::Text, 2},
                        {"Calls", Style::Number, 1},
                        {"Host"},
                        {"Device"},
                        {"Each call"}});
  for (const OperatorCost& one :
       std::span(cost.operators).first(std::min(top, cost.operators.size()))) {
    table.add({one.name, std::to_string(one.id), one.placement, format_count(one.calls),
               format_duration(one.host_ns),
               one.device_ns != 0 ? format_duration(one.device_ns) : "-",
               format_duration(one.mean_ns())});
  }
  table.finish();
  print_remainder(out, top, cost.operators.size(), "operators", "--top 0 shows all");
}

void print_jobs(Output& out, const Trace& trace, std::size_t top) {
  struct Sum {
    std::int64_t calls = 0;
    std::int64_t ns = 0;
  };
  std::map<std::pair<std::string, std::optional<std::int64_t>>, Sum> sums;
  bool has_more = false;
  for_each_job(trace, [&](const PipelineJob& job) {
    Sum& sum = sums[{std::string(job.type), job.micro_batch}];
    sum = {sum.calls + 1, sum.ns + job.end_ns - job.start_ns};
    if (sums.size() <= top) return;
    sums.erase(std::prev(sums.end()));
    has_more = true;
  });
  if (sums.empty()) return;
  out << "\n";
  TextTable table(out, {{"Job", Style::Text}, {"Micro-batch"}, {"Calls"}, {"Total"}, {"Mean"}});
  for (const auto& [key, sum] : sums) {
    table.add({key.first, key.second ? std::to_string(*key.second) : "-", format_count(sum.calls),
               format_duration(sum.ns), format_duration(sum.ns / sum.calls)});
  }
  table.finish();
  if (has_more) out << "... and more jobs; --top 0 shows all\n";
}

}  // namespace

void report_executor(Output& out, const Trace& trace, bool json, std::size_t top,
                     const std::vector<std::string>& classes) {
  std::optional<ProgressLine> progress(std::in_place, "Adding up");
  AccountOptions options{.progress = progress->callback()};
  for (const std::string& given : classes) options.classes.insert(parse_class(given));
  const std::vector<StepAccount> accounts = account_steps(trace, options);
  RunCost cost = run_cost(trace, options.progress);
  progress.reset();
  std::ranges::stable_sort(cost.operators, std::greater(), &OperatorCost::total_ns);
  if (json) return write_json(out, trace, accounts, cost, top);

  const std::vector<Process> processes = trace.processes();
  for (const StepAccount& account : accounts)
    print_account(out, account, *std::ranges::find(processes, account.process, &Process::id));
  out << (accounts.empty() ? phrases::kNoAccounts : phrases::kHowToReadAccounts) << "\n";
  print_operators(out, cost, top);
  print_jobs(out, trace, top);
  for (const TuningCache& cache : tuning_caches(trace)) {
    out << "\n"
        << printable(fmt::format("The tuning cache {} had {}, and a hit rate of {}{}.", cache.name,
                                 count_of(cache.size, "entry", "entries"),
                                 format_percent(cache.hit_rate()),
                                 cache.step ? fmt::format(", in step {}", *cache.step) : ""))
        << "\n";
  }
}

void report_precision(Output& out, const Trace& trace, bool json, std::size_t top) {
  report_list(
      out, "precision", summarize_precisions(trace, ProgressLine("Adding up").callback()), json,
      top, "There are no operators here.",
      {{"Operator", Style::Text}, {"Calls"}, {"fp16"}, {"bf16"}, {"fp32"}, {"Other"}},
      [](JsonRows& rows, const PrecisionRow& row) -> JsonRows& {
        rows.add("name", row.name)
            .add("calls", row.calls())
            .add("fp16", row.fp16)
            .add("bf16", row.bf16);
        return rows.add("fp32", row.fp32).add("other", row.other);
      },
      [](const PrecisionRow& row) -> std::vector<std::string> {
        return {row.name,
                format_count(row.calls()),
                format_count(row.fp16),
                format_count(row.bf16),
                format_count(row.fp32),
                format_count(row.other)};
      });
}

void report_artifacts(Output& out, const Trace& trace, bool json, std::size_t top) {
  const std::vector<KernelGroupInfo> groups = kernel_groups(trace);
  report_list(
      out, "artifacts", groups, json, top, "There are no kernel artifacts here.",
      {{"Group", Style::Text},
       {"Device", Style::Text},
       {"Cache", Style::Text, 2},
       {"Kernels", Style::Number, 1},
       {"Artifacts", Style::Text}},
      [](JsonRows& rows, const KernelGroupInfo& group) -> JsonRows& {
        const Json all = to_json(group);
        for (const auto& [key, value] : all.items()) rows.add_json(key, dump(value));
        return rows;
      },
      [](const KernelGroupInfo& group) -> std::vector<std::string> {
        std::vector<std::string> labels;
        labels.reserve(group.artifacts.size());
        for (const ArtifactInfo& one : group.artifacts)
          labels.push_back(one.label() + (one.failure ? " (failed)" : ""));
        return {group.name, group.device,
                std::string(group.cache != CacheResult::Unknown ? to_string(group.cache) : "-"),
                format_count(std::ssize(group.kernels)),
                fmt::format("{}", fmt::join(labels, ", "))};
      });
  if (!json && !groups.empty())
    out << "\nprof export FILE --artifacts -o FOLDER writes them out.\n";
}

}  // namespace prof::cli
