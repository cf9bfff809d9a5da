// CPU samples by function, and as a tree.
#include <absl/strings/numbers.h>
#include <prof/stacks.hpp>

#include <algorithm>

#include "collector/analysis/weighted_paths.hpp"
#include "collector/base/stack_names.hpp"
#include "collector/store/catalog.hpp"
#include "collector/store/samples.hpp"
#include "collector/trace/view.hpp"

namespace prof {
namespace {

using store::FrameId;

// In order of stack, so that a report is the same each time.
std::vector<std::pair<FrameId, std::int64_t>> count_by_stack(const Trace& trace,
                                                             const Progress& progress) {
  absl::flat_hash_map<FrameId, std::int64_t> counts;
  trace::ProgressMeter meter(progress, trace.view().reader().state().samples);
  for (store::SampleScan scan(trace.view().reader(), trace.view().window()); scan.next();
       meter.add())
    ++counts[scan.row().stack];
  std::vector<std::pair<FrameId, std::int64_t>> sorted(counts.begin(), counts.end());
  std::ranges::sort(sorted);
  return sorted;
}

void sort_rows(std::vector<FunctionRow>& rows, SortKey key) {
  if (key != SortKey::Self && key != SortKey::Total && key != SortKey::Name)
    throw Error("samples can be sorted by self, total or name");
  std::ranges::sort(rows, {}, [key](const FunctionRow& row) {
    return std::tuple(key == SortKey::Self ? -row.self_samples : 0,
                      key != SortKey::Name ? -row.total_samples : 0, std::string_view(row.name),
                      std::string_view(row.module));
  });
}

}  // namespace

Sampling sampling_of(const Trace& trace) {
  constexpr std::int64_t kLongestNs = 1'000'000'000;
  auto properties = store::read_properties(trace.view().reader().database());
  const auto number_up_to = [&](const char* key, std::int64_t most) {
    std::int64_t value = 0;
    return absl::SimpleAtoi(properties[key], &value) ? std::clamp<std::int64_t>(value, 0, most) : 0;
  };
  return {.period_ns = number_up_to(store::kSamplePeriodProperty, kLongestNs),
          .problem = properties[store::kSamplingProblemProperty],
          .unsampled_percent = static_cast<int>(number_up_to(store::kUnsampledProperty, 100))};
}

std::int64_t count_samples(const Trace& trace) {
  if (trace.view().is_whole()) return trace.view().reader().state().samples;
  std::int64_t count = 0;
  for (store::SampleScan scan(trace.view().reader(), trace.view().window()); scan.next();) ++count;
  return count;
}

SampleSummary summarize_samples(const Trace& trace, const SummaryOptions& options) {
  struct Function {
    FunctionRow row{.is_inlined = true};
    FrameId counted_in{};
  };
  store::StoreReader& reader = trace.view().reader();
  SampleSummary summary{sampling_of(trace)};
  absl::flat_hash_map<std::pair<store::LabelId, store::LabelId>, Function> functions;
  for (const auto& [stack, count] : count_by_stack(trace, options.progress)) {
    summary.samples += count;
    bool has_self = false;
    for (store::FrameNode node{.parent = stack}; node.parent != FrameId{};) {
      node = reader.frame(node.parent);
      Function& function = functions[std::pair(node.function, node.module)];
      if (std::exchange(function.counted_in, stack) != stack) function.row.total_samples += count;
      function.row.is_inlined &= node.is_inlined;
      if (!node.is_inlined && !std::exchange(has_self, true)) function.row.self_samples += count;
    }
  }
  for (auto& [labels, function] : functions) {
    function.row.name = store::read_label(reader, labels.first);
    function.row.module = store::read_label(reader, labels.second);
    if (function.row.name == stack_name::kCut) {
      summary.cut_samples = function.row.total_samples;
    } else {
      summary.rows.push_back(std::move(function.row));
    }
  }
  sort_rows(summary.rows, options.sort);
  summary.functions = summary.rows.size();
  summary.rows.resize(std::min(summary.functions, options.top));
  return summary;
}

CallTree sample_tree(const Trace& trace, const TreeOptions& options) {
  analysis::WeightedPaths paths(trace);
  for (const auto& [stack, count] : count_by_stack(trace, options.progress))
    paths.add(paths.extend(store::PathId::Root, stack), count, count);
  return paths.tree(options, [period = sampling_of(trace).period_ns](TreeNode& node) {
    node.calls = node.total_ns;
    node.total_ns *= period;
    node.self_ns *= period;
  });
}

}  // namespace prof
