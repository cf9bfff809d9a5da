#include "collector/merge/merge.hpp"

#include <absl/strings/match.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "collector/base/job_properties.hpp"
#include "collector/export/exporters.hpp"
#include "collector/merge/inputs.hpp"
#include "collector/merge/merged_store.hpp"

namespace prof::merge {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kMaxWorldSize = 1 << 20;
constexpr std::string_view kMissingMark = "no trace of ";

void check_files(std::span<const fs::path> files, const fs::path& output) {
  if (files.empty()) throw Error("there is no trace to merge");
  if (!absl::EndsWithIgnoreCase(output.native(), ".profdb"))
    throw Error(output.string() + " must end in .profdb; prof export makes the other formats");
  std::map<std::pair<dev_t, ino_t>, const fs::path*> seen;
  struct stat status{};
  if (stat(output.c_str(), &status) == 0) seen[{status.st_dev, status.st_ino}] = &output;
  for (const fs::path& file : files) {
    if (stat(file.c_str(), &status) != 0) continue;  // Opening it says why.
    const auto [earlier, is_new] = seen.try_emplace({status.st_dev, status.st_ino}, &file);
    if (is_new) continue;
    throw Error(file.string() + (earlier->second == &output
                                     ? " is both an input and the output"
                                     : " is given twice, so its events would count twice"));
  }
}

std::string name_ranks(const std::set<std::int64_t>& ranks) {
  return (ranks.size() == 1 ? "rank " : "ranks ") + list_ranks(ranks);
}

// Says each thing once, with the inputs that it holds for.
class Warnings {
 public:
  void add(const Placement& input, const std::string& text) {
    const auto [entry, is_new] = index_.try_emplace(text, all_.size());
    if (is_new) all_.push_back({text});
    Warning& warning = all_[entry->second];
    warning.ranks.insert_range(input.ranks);
    if (input.ranks.empty()) warning.names.push_back(input.file.filename());
  }

  void append_to(std::vector<std::string>& texts) {
    for (Warning& warning : all_) {
      if (!warning.ranks.empty())
        warning.names.insert(warning.names.begin(), name_ranks(warning.ranks));
      texts.push_back(fmt::format("{}: {}", fmt::join(warning.names, ", "), warning.text));
    }
  }

 private:
  struct Warning {
    std::string text;
    std::set<std::int64_t> ranks{};
    std::vector<std::string> names{};
  };

  std::vector<Warning> all_;
  std::map<std::string, std::size_t> index_;
};

void count_ranks(std::span<const Input> inputs, const Options& options, Report& report) {
  std::set<std::int64_t> ranks;
  std::set<std::int64_t> repeated;
  for (const Input& input : inputs) {
    for (const std::int64_t rank : input.placement.ranks) {
      if (!ranks.insert(rank).second) repeated.insert(rank);
      if (rank >= options.world_size.value_or(INT64_MAX)) {
        throw Error(fmt::format("{} has rank {}, so the job has more than {} ranks",
                                input.placement.file.string(), rank,
                                options.world_size.value_or(0)));
      }
      report.world_size = std::max(report.world_size, std::min(rank, kMaxWorldSize) + 1);
    }
    report.world_size = std::max(report.world_size, input.number(kWorldSizeProperty).value_or(0));
  }
  report.world_size = options.world_size.value_or(report.world_size);
  if (report.world_size > kMaxWorldSize)
    throw Error(fmt::format("a job can have up to {} ranks", kMaxWorldSize));
  for (std::int64_t rank = 0; rank < report.world_size; ++rank) {
    if (!ranks.contains(rank)) report.missing_ranks.insert(rank);
  }
  if (!report.missing_ranks.empty()) {
    report.warnings.push_back(fmt::format("{}{}: missing from this job of {}", kMissingMark,
                                          name_ranks(report.missing_ranks), report.world_size));
  }
  if (!repeated.empty()) {
    report.warnings.push_back(
        fmt::format("{}: in more than one file, as if from several runs", name_ranks(repeated)));
  }
}

// The CPU time that a sample stands for, on average.
std::int64_t sample_period(std::span<const Input> inputs) {
  double time = 0;
  double samples = 0;
  for (const Input& input : inputs) {
    samples += static_cast<double>(input.samples);
    time += static_cast<double>(input.samples) *
            static_cast<double>(input.number(store::kSamplePeriodProperty).value_or(0));
  }
  return samples > 0 ? std::llround(time / samples) : 0;
}

void gather_warnings(std::span<const Input> inputs, Report& report) {
  const std::int64_t period = sample_period(inputs);
  Warnings warnings;
  for (const Input& input : inputs) {
    const Placement& placement = input.placement;
    if (placement.basis == Basis::OwnClock)
      warnings.add(placement, "no collectives match the others', so the clock is taken as it is");
    if (placement.basis == Basis::Start)
      warnings.add(
          placement,
          "no clock or collectives in common with the others, so the starts are put together");
    if (input.samples > 0 && input.number(store::kSamplePeriodProperty).value_or(0) != period)
      warnings.add(placement,
                   "sampled at different rates, so times from CPU samples use the mean rate");
    // What an earlier merge lacked may be here now.
    for (const std::string& text : input.warnings) {
      if (!text.starts_with(kMissingMark)) warnings.add(placement, text);
    }
  }
  warnings.append_to(report.warnings);
}

// The reference's stand for all. Another input's are kept under its number where they differ.
void put_properties(store::StoreWriter& store, std::span<const Input> inputs,
                    const Report& report) {
  const Input& reference = inputs.front();
  std::map<std::string, std::string> common = reference.properties;
  for (const char* key :
       {"start_unix_ns", "start_monotonic_ns", "origin_ns", "baseTimeNanoseconds"})
    common.erase(key);
  std::erase_if(common, [](const auto& property) { return property.first.starts_with("input."); });
  if (reference.origin_ns) {
    common[reference.has_wall_clock() ? "start_unix_ns" : "origin_ns"] =
        std::to_string(*reference.origin_ns - reference.clock.offset_ns);
  }
  if (report.world_size > 0) common[kWorldSizeProperty] = std::to_string(report.world_size);
  if (const std::int64_t period = sample_period(inputs); period > 0) {
    common[store::kSamplePeriodProperty] = std::to_string(period);
    common.erase(store::kSamplingProblemProperty);
  }
  for (const auto& [key, value] : common) store.put_property(key, value);

  for (int number = 0; const Input& input : inputs) {
    const auto put = [&](std::string_view key, std::string_view value) {
      store.put_property(fmt::format("input.{}.{}", number, key), value);
    };
    for (const auto& [key, value] : input.properties) {
      if (const auto same = common.find(key); same == common.end() || same->second != value)
        put(key, value);
    }
    put("file", input.placement.file.filename().string());
    put("placed_by", to_string(input.placement.basis));
    put("offset_ns", std::to_string(input.placement.offset_ns));
    put("drift_ppm", fmt::format("{:.3f}", input.placement.drift_ppm));
    ++number;
  }
}

void add_input(MergedStore& merged, Input& input, const fs::path& output,
               const Progress& progress) {
  const Trace trace = input.open(progress);
  input.kept_open.reset();
  if (MergedStore::can_add(trace)) return merged.add(trace, input.clock);
  // It is never published.
  const OutputFile copy(output, true);
  exporters::write_profdb(trace, copy, progress);
  merged.add(Trace::open(copy.temporary_path()), input.clock);
}

}  // namespace

std::string_view to_string(Basis basis) {
  constexpr std::array kNames{"reference", "same_clock", "collectives", "own_clock", "start"};
  return kNames.at(static_cast<std::size_t>(basis));
}

std::string list_ranks(const std::set<std::int64_t>& ranks) {
  std::string text;
  for (auto first = ranks.begin(); first != ranks.end();) {
    auto last = std::adjacent_find(first, ranks.end(), [](auto a, auto b) { return a + 1 != b; });
    if (last == ranks.end()) --last;
    text += fmt::format("{}{}", text.empty() ? "" : ", ", *first);
    if (last != first) text += fmt::format("-{}", *last);
    first = ++last;
  }
  return text;
}

Report merge_traces(std::span<const fs::path> files, const fs::path& output,
                    const Options& options) {
  check_files(files, output);
  OutputFile file(output, options.replace);
  std::vector<Input> inputs = place_inputs(files, options.progress);
  Report report;
  count_ranks(inputs, options, report);
  gather_warnings(inputs, report);
  std::int64_t bytes = 0;
  for (const Input& input : inputs) {
    report.inputs.push_back(input.placement);
    bytes += input.bytes;
  }
  {
    trace::ProgressMeter meter(options.progress, bytes);
    const Progress waiting = [&](std::int64_t, std::int64_t) { meter.report(); };
    MergedStore merged(file, bytes, meter);
    for (Input& input : inputs) add_input(merged, input, output, waiting);
    put_properties(merged.store(), inputs, report);
    for (const std::string& warning : report.warnings) merged.store().add_warning(warning);
    merged.close();
  }
  file.publish();
  return report;
}

}  // namespace prof::merge
