#include "collector/diff/steps.hpp"

#include <algorithm>
#include <random>

#include "collector/trace/event_scan.hpp"

namespace prof::diff {
namespace {

// Each path takes a number for each sampled step, so a run with many paths gets fewer.
std::size_t sample_size(const Trace& trace) {
  constexpr std::size_t kFewest = 32;
  constexpr std::size_t kNumbers = 4'000'000;
  constexpr std::size_t kPathsOfAName = 20;
  const auto ranks = std::ranges::count(trace.tracks(), TrackKind::Step, &Track::kind);
  const std::size_t most = std::max<std::size_t>(512, 16 * static_cast<std::size_t>(ranks));
  store::StoreReader& reader = trace.view().reader();
  if (const std::optional<store::PathTotals> paths = reader.stored_paths())
    return std::clamp(kNumbers / paths->nodes().size(), kFewest, most);
  // A merge of drifting clocks stores none, however few there are.
  return ranks > 1
             ? std::clamp(kNumbers / kPathsOfAName / (reader.state().names + 1), kFewest, most)
             : kFewest;
}

template <class Visit>
void for_each_step(const Trace& trace, const DiffOptions& options, Visit visit) {
  const trace::View whole = trace.view().whole();
  const TimeRange window = trace.view().window();
  trace::ProgressMeter meter(options.progress, 0);
  for (const Track& track : trace.tracks()) {
    if (options.step ? track.kind == TrackKind::Stream : track.kind != TrackKind::Step) continue;
    const Filter filter{.range = window, .track = track.id, .name = options.step};
    for (trace::EventScan scan(whole, LaneKind::Span, filter); scan.next(); meter.add()) {
      const store::Row& row = scan.event().row();
      if (row.start >= window.start_ns && row.end <= window.end_ns && row.duration() > 0 &&
          !row.has(store::Row::kUnfinished | store::Row::kRecursive)) {
        visit(Steps::Step{{row.start, row.end}, 0, track.process});
      }
    }
  }
}

}  // namespace

Steps::Steps(const Trace& trace, const DiffOptions& options) {
  const std::size_t most = sample_size(trace);
  std::mt19937_64 random(most);  // so that the same traces give the same report
  const auto offer = [&](const Step& step) {
    const std::size_t place = random() % static_cast<std::uint64_t>(++count_);
    if (steps_.size() < most) {
      steps_.push_back(step);
    } else if (place < most) {
      steps_[place] = step;
    }
  };
  std::map<ProcessId, std::int64_t> counts;
  std::vector<Step> firsts;
  for_each_step(trace, options, [&](const Step& step) {
    counts[step.process]++ == 0 ? firsts.push_back(step) : offer(step);
  });
  for (const Step& step : firsts) {
    if (counts[step.process] < 3) offer(step);
  }
  find_pacers(trace, counts);
  std::ranges::sort(steps_, {},
                    [](const Step& step) { return std::pair(step.process, step.start_ns); });
  // Spans of one name on several threads can overlap.
  for (Step step : std::exchange(steps_, {})) {
    step.slot = steps_.size();
    if (steps_.empty() || steps_.back().process != step.process ||
        steps_.back().end_ns <= step.start_ns) {
      steps_.push_back(step);
    }
  }
}

// That of its nearest ancestor with steps. Those that have none are dealt out evenly.
void Steps::find_pacers(const Trace& trace, const std::map<ProcessId, std::int64_t>& counts) {
  if (counts.empty()) return;
  std::map<ProcessId, ProcessId> inherited;
  auto next = counts.begin();
  for (const Process& process : trace.processes()) {  // a parent comes before its children
    if (counts.contains(process.id)) {
      pacers_[process.id] = inherited[process.id] = process.id;
    } else if (inherited.contains(process.parent)) {
      pacers_[process.id] = inherited[process.id] = pacers_[process.parent];
    } else {
      pacers_[process.id] = next->first;
      if (++next == counts.end()) next = counts.begin();
    }
  }
}

std::span<const Steps::Step> Steps::of(ProcessId process) const {
  const auto pacer = pacers_.find(process);
  if (pacer == pacers_.end()) return count_ == 0 ? all() : std::span<const Step>();
  return std::ranges::equal_range(steps_, pacer->second, {}, &Step::process);
}

}  // namespace prof::diff
