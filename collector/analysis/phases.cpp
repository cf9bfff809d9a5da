// Gives each instant of a step, and each piece of device work, to one phase.
#include <absl/strings/ascii.h>
#include <prof/breakdowns.hpp>

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <numeric>

#include "collector/analysis/open_spans.hpp"
#include "collector/analysis/path_walk.hpp"
#include "tracer/wire/torch_names.hpp"

namespace prof {
namespace {

constexpr std::size_t kPhases = store::number(StepPhase::Other) + 1;
constexpr std::array kInOrderOfAStep{StepPhase::DataLoad, StepPhase::Forward, StepPhase::Backward,
                                     StepPhase::Optimize, StepPhase::Other};

// What a span says. The first four are those of StepPhase.
enum class Sign : std::uint8_t {
  DataLoad,
  Optimize,
  Backward,
  Forward,
  GradientOperator,
  Operator,
  Step,
  None
};

// Scopes that cannot be given a kind, such as NVTX ranges, count by their name.
Sign sign_of(store::Name name) {
  if (name.kind == Kind::Operator) {
    // Old releases of PyTorch write their labels as operators.
    if (const Kind kind = wire::kind_of_torch_label(name.text); kind != Kind::Scope)
      return sign_of({{}, kind});
    const std::string_view stem = name.text.substr(0, name.text.find_last_not_of("0123456789") + 1);
    return stem.starts_with("autograd::engine::") || stem.ends_with("Backward") ||
                   stem.ends_with("AccumulateGrad")
               ? Sign::GradientOperator
               : Sign::Operator;
  }
  const bool is_scope = name.kind == Kind::Scope || name.kind == Kind::PythonScope;
  const std::string word =
      absl::AsciiStrToLower(std::string(is_scope ? name.text.substr(0, 16) : to_string(name.kind)));
  for (const StepPhase phase :
       {StepPhase::DataLoad, StepPhase::Optimize, StepPhase::Backward, StepPhase::Forward}) {
    if (word == to_string(phase)) return static_cast<Sign>(phase);
  }
  return word == "optimizer" ? Sign::Optimize : Sign::None;
}

// A pass that no span marks lasts from the first of a run of its operators to the last, as on a
// recording's track of phases.
class Phases {
 public:
  struct Sum {
    std::int64_t host_ns = 0;
    std::int64_t device_ns = 0;
  };

  explicit Phases(bool infers) : infers_(infers) {}

  void change(Sign sign, int by) {
    open_[store::number(sign)] += by;
    if (sign != Sign::Step) return;
    steps_ += by > 0 ? 1 : 0;
    last_ = StepPhase::Other;
  }

  void pass(std::int64_t from, std::int64_t to) {
    if (!is_open(Sign::Step)) return note(from, std::nullopt);
    const StepPhase phase = current();
    if (phase == StepPhase::Other) {
      gap_ns_ += to - from;
    } else {
      if (phase == last_ && is_inferred(phase)) close_gap(phase);
      gap_ns_ = 0;
      last_ = phase;
    }
    sums_[store::number(phase)].host_ns += to - from;
    note(from, phase);
  }

  // What was launched outside the steps does not count.
  void add_work(std::int64_t launch_ns, std::int64_t duration_ns) {
    const auto after = std::ranges::upper_bound(history_, launch_ns, {}, &Stretch::start_ns);
    if (after == history_.begin()) return;
    if (const std::optional<StepPhase> phase = after[-1].phase)
      sums_[store::number(*phase)].device_ns += duration_ns;
  }

  [[nodiscard]] std::int64_t steps() const { return steps_; }
  [[nodiscard]] const Sum& of(StepPhase phase) const { return sums_[store::number(phase)]; }
  [[nodiscard]] bool is_inferred(StepPhase phase) const {
    return infers_ && (phase == StepPhase::Forward || phase == StepPhase::Backward);
  }

 private:
  struct Stretch {
    std::int64_t start_ns;
    std::optional<StepPhase> phase;
  };
  // A device is never this many phases behind.
  static constexpr std::size_t kMostStretches = 1 << 20;

  [[nodiscard]] bool is_open(Sign sign) const { return open_[store::number(sign)] > 0; }
  [[nodiscard]] StepPhase current() const {
    for (const Sign sign : {Sign::DataLoad, Sign::Optimize, Sign::Backward, Sign::Forward}) {
      if (is_open(sign)) return static_cast<StepPhase>(sign);
    }
    if (infers_ && is_open(Sign::GradientOperator)) return StepPhase::Backward;
    return infers_ && is_open(Sign::Operator) ? StepPhase::Forward : StepPhase::Other;
  }

  void close_gap(StepPhase phase) {
    sums_[store::number(StepPhase::Other)].host_ns -= gap_ns_;
    sums_[store::number(phase)].host_ns += gap_ns_;
    if (history_.back().phase == StepPhase::Other) history_.pop_back();
  }

  void note(std::int64_t time, std::optional<StepPhase> phase) {
    if (!history_.empty() && history_.back().phase == phase) return;
    history_.push_back({time, phase});
    if (history_.size() > kMostStretches) history_.pop_front();
  }

  bool infers_;
  std::array<std::int64_t, store::number(Sign::None)> open_{};
  std::array<Sum, kPhases> sums_{};
  std::deque<Stretch> history_;
  StepPhase last_ = StepPhase::Other;
  std::int64_t gap_ns_ = 0;  // since `last_` ended
  std::int64_t steps_ = 0;
};

bool marks_passes(store::StoreReader& reader) {
  trace::Presenter presenter(reader);
  for (std::uint32_t id = 0; id < reader.state().names; ++id) {
    const store::Name name = presenter.name(store::NameId{id});
    if (name.kind != Kind::Operator && sign_of(name) == Sign::Forward) return true;
  }
  return false;
}

void add_rows(const Phases& phases, ProcessId process, bool has_steps,
              std::vector<PhaseRow>& rows) {
  std::int64_t all_ns = 0;
  for (const StepPhase phase : kInOrderOfAStep) all_ns += phases.of(phase).host_ns;
  if (all_ns == (has_steps ? 0 : phases.of(StepPhase::Other).host_ns)) return;
  for (const StepPhase phase : kInOrderOfAStep) {
    const auto [host_ns, device_ns] = phases.of(phase);
    rows.push_back({process, phase, has_steps ? phases.steps() : 0, host_ns, device_ns,
                    static_cast<double>(host_ns) / static_cast<double>(all_ns),
                    phases.is_inferred(phase)});
  }
}

}  // namespace

std::string_view to_string(StepPhase phase) {
  constexpr std::array<std::string_view, kPhases> kNames{"data_load", "optimize", "backward",
                                                         "forward", "other"};
  return kNames.at(store::number(phase));
}

std::vector<PhaseRow> summarize_phases(const Trace& trace, const Progress& progress) {
  store::StoreReader& reader = trace.view().reader();
  std::map<ProcessId, std::vector<store::LaneInfo>> lanes;
  for (const Track& track : trace.tracks())
    lanes[track.process].append_range(reader.lanes_of(track.id));
  const bool infers = !marks_passes(reader);
  const TimeRange extent = trace.extent();
  trace::Presenter presenter(reader);
  trace::ProgressMeter meter(progress, trace::expected_events(trace.view()));
  store::Memo<store::NameId, Sign> signs;
  std::vector<PhaseRow> rows;
  for (const Process& process : trace.processes()) {
    std::ranges::stable_sort(lanes[process.id], {}, &store::LaneInfo::depth);
    const std::optional<LaneId> steps = reader.step_lane(process.id);
    Phases phases(infers);
    analysis::OpenSpans<Sign, Phases> open(phases);
    if (!steps) {
      open.add(std::max(process.start_ns, extent.start_ns), std::min(process.end_ns, extent.end_ns),
               Sign::Step);
    }
    // Clocks can put work just before its launch, so it waits until the host has got that far.
    std::multimap<std::int64_t, std::int64_t> launched;
    const auto place_work = [&](std::int64_t time) {
      open.pass_until(time);
      for (; !launched.empty() && launched.begin()->first < time; launched.erase(launched.begin()))
        phases.add_work(launched.begin()->first, launched.begin()->second);
    };
    for (trace::Sweep sweep(trace.view(), lanes[process.id]); sweep.next(); meter.add()) {
      const store::Row& row = sweep.event().row();
      if (row.has(store::Row::kOnDevice)) {
        launched.emplace(analysis::launch_time(reader, row), row.duration());
        place_work(row.start);
        continue;
      }
      const Sign sign = sweep.event().lane->id == steps ? Sign::Step : signs.get(row.name, [&] {
        return sign_of(presenter.name(row.name));
      });
      if (sign != Sign::None) open.add(row.start, row.end, sign);
    }
    place_work(extent.end_ns + 1);
    add_rows(phases, process.id, steps.has_value(), rows);
  }
  return rows;
}

}  // namespace prof
