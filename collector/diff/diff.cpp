// Decides what two runs can be compared on.
#include <fmt/format.h>
#include <prof/breakdowns.hpp>
#include <prof/diff.hpp>
#include <prof/stacks.hpp>

#include <algorithm>

#include "collector/base/units.hpp"
#include "collector/diff/compare.hpp"
#include "collector/diff/sides.hpp"

namespace prof {
namespace {

using diff::Steps;

struct Run {
  const Trace& trace;
  Steps steps;
};

bool has_only_samples(const Trace& trace, const Progress& progress) {
  return count_samples(trace) > 0 &&
         std::ranges::all_of(summarize_kinds(trace, progress), [](const KindRow& row) {
           return diff::is_left_out(row.kind) || row.kind == Kind::GarbageCollection;
         });
}

bool has_phase_track(const Trace& trace) {
  return std::ranges::any_of(trace.tracks(), [](const Track& track) {
    return track.kind == TrackKind::Async && track.name == "phases";
  });
}

class Differ {
 public:
  Differ(const Trace& before, const Trace& after, const DiffOptions& options)
      : options_(options),
        before_{before, Steps(before.extent())},
        after_{after, Steps(after.extent())} {}

  Diff run() && {
    check_endings();
    if (!options_.ignores_steps) find_steps();
    compare_time();
    compare_memory();
    return std::move(diff_);
  }

 private:
  // A run that did less would pass for a faster one.
  void refuse_to_gate(const std::string& reason) {
    if (options_.fail_above) throw Error(reason + ", so it cannot pass or fail a gate");
    diff_.warnings.push_back(reason);
  }

  void check_endings() {
    const auto has_failed = [](const Trace& trace) {
      const std::vector<Process> processes = trace.processes();
      return !processes.empty() &&
             (processes.front().signal || processes.front().exit_code.value_or(0) != 0);
    };
    if (has_failed(after_.trace) && !has_failed(before_.trace))
      refuse_to_gate("the new run failed, and the old one did not");
    for (const Run* run : {&before_, &after_}) {
      if (run->trace.info().duration_ns == 0)
        refuse_to_gate(run == &before_ ? "the old run is empty" : "the new run is empty");
    }
  }

  void find_steps() {
    Steps before(before_.trace, options_);
    Steps after(after_.trace, options_);
    const std::int64_t fewest = std::min(before.count(), after.count());
    const char* const lacking = before.count() == after.count() ? "neither run has"
                                : before.count() == 0           ? "only the new run has"
                                                                : "only the old run has";
    if (fewest == 0 && options_.step)
      throw Error(fmt::format("{} a finished span named '{}'", lacking, *options_.step));
    if (fewest == 0 && before.count() != after.count() && options_.fail_above)
      throw Error(fmt::format("{} steps; --whole compares the runs' totals", lacking));
    if (fewest == 0) {
      diff_.warnings.push_back(fmt::format(
          "{} steps, so the runs are compared whole, and noise cannot be told from a change",
          lacking));
      return;
    }
    constexpr std::int64_t kEnough = 5;
    if (fewest < kEnough) {
      diff_.warnings.push_back(
          fmt::format("with {} in a run, little is known of the noise", count_of(fewest, "step")));
    }
    diff_.steps_before = before.count();
    diff_.steps_after = after.count();
    before_.steps = std::move(before);
    after_.steps = std::move(after);
  }

  void compare_time() {
    const bool by_samples = !diff_.is_by_step() &&
                            has_only_samples(before_.trace, options_.progress) &&
                            has_only_samples(after_.trace, options_.progress);
    diff::SharedPaths shared;
    const auto read = [&](const Run& run) {
      return by_samples ? times_of_samples(run.trace, shared, options_.progress)
                        : times_of_spans(run.trace, run.steps, shared, options_.progress);
    };
    const diff::Times before = read(before_);
    const diff::Times after = read(after_);
    if (by_samples)
      diff_.warnings.emplace_back("there are no spans, so the names are those of CPU samples");
    if (before.has_omitted_paths || after.has_omitted_paths)
      diff_.warnings.emplace_back("there are too many paths: some count only in their ancestors");
    diff_.comparisons.push_back(compare(shared, before.host, after.host,
                                        {.quantity = Quantity::HostTime,
                                         .whole = diff_.is_by_step() ? "step" : "run",
                                         .fail_above = options_.fail_above,
                                         .has_phase_track = has_phase_track(after_.trace)}));
    if (diff_.is_by_step()) warn_of_slow_steps(diff_.comparisons.back().whole);
    if (before.device.whole.steps == 0 && after.device.whole.steps == 0) return;
    diff_.comparisons.push_back(compare(shared, before.device, after.device,
                                        {.quantity = Quantity::DeviceTime,
                                         .whole = "device work",
                                         .fail_above = options_.fail_above}));
  }

  // The lowest decile does not see what slows only some of the steps.
  void warn_of_slow_steps(const Change& step) {
    constexpr double kUnexplained = 0.15;
    const double growth = static_cast<double>(step.own) /
                          static_cast<double>(std::max<std::int64_t>(step.before.value, 1));
    if (static_cast<double>(step.after.mean) <=
        static_cast<double>(step.before.mean) * (1 + growth + kUnexplained)) {
      return;
    }
    diff_.warnings.push_back(
        fmt::format("the mean step went from {} to {}, which is more than the fast steps show: the "
                    "machine was busier, or only some steps became slower",
                    format_duration(step.before.mean), format_duration(step.after.mean)));
  }

  void compare_memory() {
    struct Pair {
      AllocatorInfo allocator;
      diff::SharedPaths shared{};
      diff::Peak before{};
      diff::Peak after{};
    };
    const auto allocators = diff::highest_allocators(after_.trace);
    auto unmatched = diff::highest_allocators(before_.trace);
    std::vector<Pair> pairs;
    double largest = 0;
    for (const auto& [label, allocator] : allocators) {
      const auto old = unmatched.extract(label);
      if (old.empty()) {
        diff_.warnings.push_back("only the new run has the allocator " + label);
        continue;
      }
      Pair& pair = pairs.emplace_back(allocator);
      pair.before = peak_of(before_.trace, old.mapped(), before_.steps, pair.shared);
      pair.after = peak_of(after_.trace, allocator, after_.steps, pair.shared);
      largest = std::max({largest, pair.before.sites.whole.value, pair.after.sites.whole.value});
    }
    for (const auto& [label, allocator] : unmatched)
      diff_.warnings.push_back("only the old run has the allocator " + label);
    for (const Pair& pair : pairs) {
      Comparison& added = diff_.comparisons.emplace_back(
          compare(pair.shared, pair.before.sites, pair.after.sites,
                  {Quantity::PeakMemory, pair.allocator.label(), options_.fail_above, largest}));
      added.allocator = pair.allocator.id;
      added.peak_ns = pair.after.time_ns;
      added.peak_sequence = pair.after.sequence;
    }
    const diff::Figures before = diff::resident_peak_of(before_.trace);
    const diff::Figures after = diff::resident_peak_of(after_.trace);
    if (before.whole.value == 0 || after.whole.value == 0) return;
    diff_.comparisons.push_back(
        compare({}, before, after, {Quantity::PeakMemory, "resident", options_.fail_above}));
  }

  const DiffOptions& options_;
  Run before_;
  Run after_;
  Diff diff_;
};

}  // namespace

std::vector<std::string> Comparison::path_of(std::size_t node) const {
  std::vector<std::string> path;
  for (std::optional<std::size_t> at = node; at; at = tree[*at].parent)
    path.push_back(tree[*at].name);
  std::ranges::reverse(path);
  return path;
}

std::vector<std::pair<const Comparison*, const Change*>> Diff::failures() const {
  std::vector<std::pair<const Comparison*, const Change*>> failures;
  for (const Comparison& comparison : comparisons) {
    if (comparison.quantity == Quantity::PeakMemory && comparison.whole.fails)
      failures.emplace_back(&comparison, &comparison.whole);
    for (const Change& change : comparison.names) {
      if (change.fails) failures.emplace_back(&comparison, &change);
    }
  }
  return failures;
}

Diff diff_traces(const Trace& before, const Trace& after, const DiffOptions& options) {
  return Differ(before, after, options).run();
}

}  // namespace prof
