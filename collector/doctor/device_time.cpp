#include "collector/doctor/device_time.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "collector/base/arg_members.hpp"
#include "collector/base/units.hpp"
#include "collector/doctor/path.hpp"
#include "collector/trace/sweep.hpp"

namespace prof::doctor {
namespace {

constexpr std::int64_t kTinyBytes = 64 << 10;
constexpr std::int64_t kTinyDuration = 5 * kMicrosecond;  // where a copy does not give its size
// A launch reaches an idle device, and queued work follows on, well within this.
constexpr std::int64_t kLongestLatency = 50 * kMicrosecond;
constexpr std::int64_t kLongGap = kMillisecond;
constexpr std::int64_t kSlowCall = 2 * kMillisecond;
constexpr std::int64_t kSlowAllocation = 100 * kMillisecond;
// The two clocks can disagree by this much.
constexpr std::int64_t kSkew = 5 * kMicrosecond;
// The host cannot get further ahead than the driver's queue is long.
constexpr int kQueueLength = 1024;
// In a shorter kernel the launch counts for more than the occupancy.
constexpr std::int64_t kShortKernel = 20 * kMicrosecond;
constexpr double kLowOccupancy = 25;
constexpr std::int64_t kStepsOfASteadyRun = 3;
constexpr std::int64_t kMany = 10;

constexpr std::string_view kBlocksKey = R"("blocks per SM":)";
constexpr std::string_view kOccupancyKey = R"("est. achieved occupancy %":)";

// 0 if there is none.
double number_member(std::string_view members, std::string_view key) {
  const std::string_view text = after_key(members, key);
  double value = 0;
  std::from_chars(text.begin(), text.end(), value);
  return value;
}

// An estimate of the share of a kernel's time that filling the device would save.
double unused_share(std::string_view name, std::string_view args) {
  const double blocks = number_member(args, kBlocksKey);
  if (blocks > 0 && blocks <= 0.5) return 1 - blocks;
  const double occupancy = number_member(args, kOccupancyKey);
  if (occupancy <= 0 || occupancy >= kLowOccupancy) return 0;
  // These trade occupancy for registers on purpose.
  for (const char* mark : {"gemm", "cutlass", "cudnn", "conv", "flash", "fmha", "nvjet", "Cijk"}) {
    if (name.contains(mark)) return 0;
  }
  return 1 - occupancy / kLowOccupancy;
}

std::string describe_occupancy(Context& context, SpanId kernel) {
  const auto found = context.reader.find_row(kernel);
  if (!found) return {};
  const std::string_view args = found->chunk->args_of(found->index);
  const double blocks = number_member(args, kBlocksKey);
  return blocks > 0 && blocks <= 0.5
             ? fmt::format("Its grid has blocks for {} of the multiprocessors.",
                           format_percent(blocks))
             : fmt::format("Its occupancy is {:g}%.", number_member(args, kOccupancyKey));
}

// What a thread's loading, compiling, collecting or stalling amounts to.
std::optional<Problem> problem_of(const Interval& activity, std::int64_t warm_time) {
  switch (activity.role) {
    case Role::DataLoad:
      return Problem::DataLoader;
    case Role::Compile:
      return activity.start >= warm_time ? Problem::Recompilation : Problem::StartUp;
    case Role::Collection:
      return Problem::GarbageCollection;
    case Role::Overhead:
      return Problem::ProfilerOverhead;
    case Role::Communication:
      return Problem::ExposedCommunication;
    default:
      return std::nullopt;
  }
}

std::vector<Finding> findings_of(Costs& costs, Context& context, const Steps& steps,
                                 TimeRange range) {
  // With steps to show the steady state, the warm-up is as expected.
  if (steps.count() >= kStepsOfASteadyRun) costs[Problem::StartUp] = {};
  return costs.findings(context, length(trace::intersect(range, steps.counted())));
}

struct Work : Interval {
  std::optional<Problem> problem{};  // of the time in which it is exposed
  double share = 1;                  // of that time
  Blame blame{};
  bool is_upload = false;
  std::int64_t blocked_ns = 0;  // that its call waited for it to start
};

// The sorts of work, in the order in which they claim an instant.
enum Sort : std::uint8_t { kCompute, kCommunication, kTransfer, kSorts };

class DeviceExam {
 public:
  DeviceExam(Timeline& timeline, const Steps& steps, const DoctorOptions& options)
      : timeline_(timeline),
        context_(timeline.context),
        steps_(steps),
        options_(options),
        warm_time_(steps.warm_time(timeline.extent())),
        costs_(steps.counted()) {}

  void add(const trace::Event& event) {
    if (options_.launched_only && event.row().parent == SpanId{}) return;
    const Work work = describe(event);
    if (!last_) begin(work);
    advance(work.start);
    if (now_ < work.start) explain_gap(work);
    now_ = work.start;
    if (holdup_.launches_left > 0) --holdup_.launches_left;
    if (work.problem && work.blocked_ns > kLongestLatency) {
      const bool is_large = work.problem == Problem::PageableCopies;
      hold_up(is_large ? Problem::PageableCopies : Problem::BlockingSync, work.blame,
              work.blocked_ns);
    }
    const Sort sort = work.role == Role::Collective ? kCommunication
                      : is_transfer(work.role)      ? kTransfer
                                                    : kCompute;
    const std::int64_t added = length({std::max(now_, running_[sort].end), work.end});
    if (sort == kCommunication) time_.communication_ns += added;
    if (sort == kTransfer) time_.transfer_ns += added;
    if (work.role == Role::Migration)
      costs_.charge(Problem::PageMigration, Blame::of(work), {work.end - added, work.end});
    if (work.end > running_[sort].end) running_[sort] = work;
    if (work.end >= last_.end) last_ = work;
  }

  std::optional<DeviceVerdict> finish() {
    if (!last_) return std::nullopt;
    advance(last_.end);
    const TimeRange window{.start_ns = time_.start_ns, .end_ns = last_.end};
    std::erase_if(time_.steps, [](const StepTime& step) { return step.window_ns == 0; });
    steps_.for_each([&](const Interval& step, std::int64_t) {
      time_.step_count += length(trace::intersect(step.range(), window)) > 0 ? 1 : 0;
    });
    time_.idle_scopes = idle_scopes_.largest(context_, options_.top);

    if (late_launches_ < kMany) costs_[Problem::LaunchBound] = {};
    if (tiny_copies_ < 2 * kMany) costs_[Problem::TinyCopies] = {};
    Tally& occupancy = costs_[Problem::LowOccupancy];
    occupancy.drop_below(length(window) / 50);
    for (const Culprit& kernel : occupancy.largest(context_, 1))
      costs_.note(Problem::LowOccupancy, describe_occupancy(context_, kernel.span));
    costs_.note(Problem::LaunchBound,
                fmt::format("The worst stretch starts at {} and lasts {}, of which {} is idle.",
                            format_duration(worst_stretch_.range.start_ns),
                            format_duration(length(worst_stretch_.range)),
                            format_duration(worst_stretch_.idle_ns)));
    return DeviceVerdict{.time = std::move(time_),
                         .findings = findings_of(costs_, context_, steps_, {begun_at_, last_.end})};
  }

 private:
  // A call that kept the host waiting for the device. Without it the host would be that far ahead.
  struct Holdup {
    Problem problem{};
    Blame blame{};
    std::int64_t lead_ns = 0;
    int launches_left = 0;
  };
  // Launch-bound gaps that follow each other closely.
  struct Stretch {
    TimeRange range{.start_ns = kLongAgo, .end_ns = kLongAgo};
    std::int64_t idle_ns = 0;
  };

  Work describe(const trace::Event& event) {
    Work work{interval_of(context_, event)};
    work.blame = Blame::of(work);
    if (work.role == Role::Collective) {
      work.problem = Problem::ExposedCommunication;
    } else if (work.role == Role::Copy) {
      describe_copy(work, event.arg_members());
    } else if (work.role == Role::Kernel && work.duration() >= kShortKernel) {
      work.share = unused_share(context_.text_of(work.name), event.arg_members());
      if (work.share > 0) work.problem = Problem::LowOccupancy;
    }
    return work;
  }

  void describe_copy(Work& copy, std::string_view args) {
    const std::string_view name = context_.text_of(copy.name);
    const std::optional<std::int64_t> bytes = integer_member(args, R"("bytes":)");
    const bool is_tiny = bytes ? *bytes < kTinyBytes : copy.duration() < kTinyDuration;
    const bool is_pageable = name.contains("Pageable");
    copy.is_upload = name.contains("HtoD");
    if (is_tiny) {
      // Reading a value back is a wait, whatever the call is named.
      copy.problem = is_pageable && !copy.is_upload ? Problem::BlockingSync : Problem::TinyCopies;
    } else {
      copy.problem = is_pageable ? Problem::PageableCopies : Problem::ExposedTransfers;
    }
    tiny_copies_ += copy.problem == Problem::TinyCopies ? 1 : 0;
    const Interval launch = find_interval(context_, copy.parent);
    if (is_pageable && launch.end >= copy.start) copy.blocked_ns = copy.start - launch.start;
    if (Thread* thread = timeline_.thread(launch.track)) {
      thread->move_to(launch.start + 1);
      if (thread->call() && (thread->scope() || thread->operation().id != thread->call().id))
        copy.blame = Blame::operation(*thread);
    }
  }

  void begin(const Work& first) {
    time_.start_ns = now_ = first.start;
    steps_.for_each([&](const Interval& step, std::int64_t number) {
      if (step.end > now_ && time_.steps.size() < options_.steps)
        time_.steps.push_back({{}, number, step.id, step.range()});
    });
    // In a trace of one step, the wait for its batch comes before the device's window.
    Thread* const thread = timeline_.main_thread();
    begun_at_ = now_;
    if (thread == nullptr || steps_.count() == 0 || steps_.count() >= kStepsOfASteadyRun) return;
    const std::int64_t start = std::max(timeline_.extent().start_ns, steps_.counted().start_ns);
    for (HostWalk walk(timeline_, *thread, {start, now_}); walk.next();) {
      if (walk.thread().activity().role != Role::DataLoad) continue;
      costs_.charge(Problem::DataLoader, blame_in(walk.thread()), walk.piece());
      begun_at_ = walk.piece().start_ns;
    }
  }

  template <class Add>
  void account(TimeRange range, Add add) {
    const auto add_to = [&](TimeSplit& split, std::int64_t time) {
      split.window_ns += time;
      add(split, time);
    };
    add_to(time_, length(range));
    auto step = std::ranges::partition_point(
        time_.steps, [&](const StepTime& one) { return one.range.end_ns <= range.start_ns; });
    for (; step != time_.steps.end() && step->range.start_ns < range.end_ns; ++step)
      add_to(*step, length(trace::intersect(range, step->range)));
  }

  void account_idle(TimeRange range, IdleCause cause) {
    account(range, [cause](TimeSplit& split, std::int64_t time) {
      split.idle_ns += time;
      split.idle_by_cause[static_cast<std::size_t>(cause)] += time;
    });
  }

  // Through the work that is running, up to `time` at most.
  void advance(std::int64_t time) {
    constexpr std::array kParts{&TimeSplit::compute_ns, &TimeSplit::exposed_communication_ns,
                                &TimeSplit::exposed_transfer_ns};
    for (std::size_t sort = 0; sort < kSorts; ++sort) {
      const Work& work = running_[sort];
      const TimeRange range{.start_ns = now_, .end_ns = std::min(work.end, time)};
      if (length(range) == 0) continue;
      account(range, [&](TimeSplit& split, std::int64_t part) { split.*kParts[sort] += part; });
      // A small kernel wastes nothing that another uses.
      const bool is_shared = sort == kCompute && work.start < shared_until_;
      if (work.problem && !is_shared) costs_.charge(*work.problem, work.blame, range, work.share);
      now_ = range.end_ns;
    }
    if (running_[kCompute].end > time + kSkew) shared_until_ = running_[kCompute].end;
  }

  void explain_gap(const Work& next) {
    const TimeRange gap{.start_ns = now_, .end_ns = next.start};
    const Interval launch = find_interval(context_, next.parent);
    Thread* const thread = timeline_.thread(launch.track);
    if (thread == nullptr) return explain_unlaunched(next, gap);
    // A graph's launch may still be going on when its later kernels start.
    if (launch.end <= gap.start_ns || next.parent == last_.parent)
      return explain_queued(next, gap, next.track != last_.track);
    // The launch's way to the device counts as the host's, since an empty queue exposed it.
    const std::int64_t launched = std::min(launch.end, gap.end_ns);
    find_holdup(*thread, next);
    if (const TimeRange way{launched, gap.end_ns}; length(way) > kLongestLatency) {
      explain_queued(next, way, true);
    } else if (length(way) > 0) {
      thread->move_to(launched);
      charge_host(*thread, way, next, length(gap));
    }
    const std::int64_t launch_bound = costs_[Problem::LaunchBound].total();
    for (HostWalk walk(timeline_, *thread, {gap.start_ns, launched}); walk.next();)
      charge_host(walk.thread(), walk.piece(), next, length(gap));
    if (costs_[Problem::LaunchBound].total() > launch_bound) extend_stretch(gap);
  }

  void explain_unlaunched(const Work& next, TimeRange gap) {
    account_idle(gap, IdleCause::Unknown);
    if (next.role == Role::Migration)
      return costs_.charge(Problem::PageMigration, Blame::of(next), gap);
    if (timeline_.main_thread() == nullptr || length(gap) <= kLongestLatency)
      return costs_.charge(Problem::UnexplainedIdle, Blame::of(next), gap);
    for (HostWalk walk(timeline_, *timeline_.main_thread(), gap); walk.next();) {
      const Thread& thread = walk.thread();
      if (const std::optional<Problem> problem = problem_in(thread)) {
        costs_.charge(*problem, blame_in(thread), walk.piece());
      } else {
        costs_.charge(Problem::UnexplainedIdle,
                      thread.innermost() ? Blame::scope_of(thread) : Blame::of(next), walk.piece());
      }
    }
  }

  void explain_queued(const Work& next, TimeRange range, bool crosses_streams) {
    const bool is_long = length(range) > kLongestLatency;
    account_idle(range, is_long || crosses_streams ? IdleCause::Stream : IdleCause::Queue);
    if (is_long) {
      const Interval launch = find_interval(context_, next.parent);
      const bool is_replay = launch && context_.text_of(launch.name).contains("GraphLaunch");
      return costs_.charge(is_replay ? Problem::GraphGaps : Problem::StreamWait, Blame::of(next),
                           range);
    }
    if (next.problem == Problem::TinyCopies)
      return costs_.charge(Problem::TinyCopies, next.blame, range);
    costs_.charge(Problem::ShortKernels, Blame::of(next), range);
  }

  void extend_stretch(TimeRange gap) {
    ++late_launches_;
    if (gap.start_ns - stretch_.range.end_ns > kLongGap) stretch_ = {.range = gap};
    stretch_.range.end_ns = gap.end_ns;
    stretch_.idle_ns += length(gap);
    if (stretch_.idle_ns > worst_stretch_.idle_ns) worst_stretch_ = stretch_;
  }

  // What the thread's state amounts to, whatever the device does.
  [[nodiscard]] std::optional<Problem> problem_in(const Thread& thread) const {
    const std::optional<Problem> problem = problem_of(thread.activity(), warm_time_);
    // On the host a device's collective is only a launch.
    if (problem && (problem != Problem::ExposedCommunication || !thread.call())) return problem;
    const Interval& call = thread.call();
    if (call.role == Role::AllocationCall) {
      const bool is_steady = call.start >= warm_time_ && (steps_.count() >= kStepsOfASteadyRun ||
                                                          call.duration() < kSlowAllocation);
      return is_steady ? Problem::DeviceAllocation : Problem::StartUp;
    }
    if (call.role == Role::Call && call.duration() >= kSlowCall &&
        (steps_.count() < kStepsOfASteadyRun || call.start < warm_time_))
      return Problem::StartUp;
    return std::nullopt;
  }

  static Blame blame_in(const Thread& thread) {
    if (thread.activity()) return Blame::of(thread.activity());
    const Interval& call = thread.call();
    // What a wait is for tells more than its call; of any other, the call tells more.
    if (call.id == thread.operation().id || !call || call.role == Role::SyncCall ||
        call.role == Role::CopyCall)
      return Blame::operation(thread);
    return {.name = call.name, .scope = thread.operation().name, .span = call.id};
  }

  // The copy before or after the gap that the thread's call is for, if any.
  [[nodiscard]] const Work* copy_of(const Thread& thread, const Work& next) const {
    if (thread.call().role != Role::CopyCall) return nullptr;
    for (const Work* work : {&next, &last_}) {
      if (work->role == Role::Copy &&
          (work->parent == thread.call().id || work->parent == thread.innermost().id))
        return work;
    }
    return nullptr;
  }

  // The problem of a call that waits for the device or for a copy.
  [[nodiscard]] std::optional<Problem> problem_of_wait(const Thread& thread,
                                                       const Work& next) const {
    if (thread.call().role == Role::SyncCall) {
      const bool awaits_copy =
          last_.problem == Problem::PageableCopies && last_.blame.span == thread.operation().id;
      return awaits_copy ? Problem::PageableCopies : Problem::BlockingSync;
    }
    const Work* const copy = copy_of(thread, next);
    if (copy == nullptr || copy->problem == Problem::ExposedTransfers) return std::nullopt;
    return copy->problem;
  }

  void hold_up(Problem problem, const Blame& blame, std::int64_t lead_ns) {
    if (holdup_.launches_left == 0 || lead_ns > holdup_.lead_ns)
      holdup_ = {problem, blame, lead_ns, kQueueLength};
  }

  // Whether the device ran dry with the host in a call that waited for it.
  void find_holdup(Thread& launcher, const Work& next) {
    for (Thread* thread : {&launcher, timeline_.main_thread()}) {
      for (const std::int64_t time : {now_, now_ - kSkew}) {
        thread->move_to(time);
        const Interval& call = thread->call();
        const std::int64_t lead = now_ - call.start;
        if (!call || call.role == Role::Call || call.role == Role::PollCall) continue;
        std::optional<Problem> problem = call.role == Role::AllocationCall
                                             ? problem_in(*thread)
                                             : problem_of_wait(*thread, next);
        if (!problem && call.role == Role::CopyCall && lead > kLongestLatency)
          problem = Problem::BlockingSync;
        if (problem) return hold_up(*problem, blame_in(*thread), lead);
      }
    }
  }

  void charge_host(const Thread& thread, TimeRange piece, const Work& next, std::int64_t gap_ns) {
    const Work* const copy = copy_of(thread, next);
    const bool is_for_data =
        thread.activity().role == Role::DataLoad || (copy != nullptr && copy->is_upload);
    account_idle(piece, is_for_data ? IdleCause::Data : IdleCause::Host);
    idle_scopes_.add(Blame::scope_of(thread), piece);

    std::optional<Problem> problem = problem_in(thread);
    if (problem == Problem::ExposedCommunication && gap_ns < kLongGap) problem.reset();
    if (problem) return costs_.charge(*problem, blame_in(thread), piece);
    if (const std::optional<Problem> wait = problem_of_wait(thread, next))
      return costs_.charge(*wait, copy != nullptr ? copy->blame : Blame::operation(thread), piece);
    if (holdup_.launches_left > 0 && holdup_.lead_ns > 0) {
      const std::int64_t part = std::min(holdup_.lead_ns, length(piece));
      costs_.charge(holdup_.problem, holdup_.blame, {piece.start_ns, piece.start_ns + part});
      holdup_.lead_ns -= part;
      piece.start_ns += part;
    }
    if (gap_ns >= kLongGap)
      return costs_.charge(Problem::HostWork, Blame::operation(thread), piece);
    if (next.problem == Problem::TinyCopies)
      return costs_.charge(Problem::TinyCopies, next.blame, piece);
    costs_.charge(Problem::LaunchBound, Blame::scope_of(thread), piece);
  }

  Timeline& timeline_;
  Context& context_;
  const Steps& steps_;
  const DoctorOptions& options_;
  std::int64_t warm_time_;
  DeviceTime time_;
  Costs costs_;
  Tally idle_scopes_;
  std::int64_t begun_at_ = 0;
  std::int64_t now_ = 0;
  std::int64_t late_launches_ = 0;
  std::int64_t tiny_copies_ = 0;
  std::array<Work, kSorts> running_{};  // of each sort, what ends last
  Work last_{};                         // the same of all
  std::int64_t shared_until_ = kLongAgo;
  Holdup holdup_;
  Stretch stretch_;
  Stretch worst_stretch_;
};

}  // namespace

std::optional<DeviceVerdict> examine_device(Timeline& timeline, const Steps& steps,
                                            const std::vector<TrackId>& streams,
                                            const DoctorOptions& options) {
  Context& context = timeline.context;
  std::vector<store::LaneInfo> lanes;
  for (const TrackId stream : streams) lanes.append_range(context.reader.lanes_of(stream));
  std::ranges::stable_sort(lanes, {}, &store::LaneInfo::depth);
  DeviceExam exam(timeline, steps, options);
  for (trace::Sweep sweep(context.trace.view(), lanes); sweep.next(); context.meter.add()) {
    if (sweep.event().row().has(store::Row::kOnDevice)) exam.add(sweep.event());
  }
  return exam.finish();
}

std::vector<Finding> examine_host(Timeline& timeline, const Steps& steps) {
  Context& context = timeline.context;
  const bool has_activities =
      std::ranges::any_of(std::array{Role::DataLoad, Role::Compile, Role::Collection,
                                     Role::Overhead, Role::Communication},
                          [&](Role role) { return !context.names_with(role).empty(); });
  if (!has_activities || timeline.main_thread() == nullptr) return {};
  const TimeRange range = steps.steady(timeline);
  const std::int64_t warm_time = steps.warm_time(range);
  Costs costs(range);
  // With no steps, the collections before the first operator and after the last are those of
  // Python's imports and exit. The walk goes backwards.
  constexpr std::size_t kMostHeld = 1 << 16;
  const bool trims = steps.count() < 2 && !context.names_with(Role::Operator).empty();
  bool has_seen_operator = false;
  std::vector<std::pair<Blame, TimeRange>> collections;
  for (HostWalk walk(timeline, *timeline.main_thread(), range); walk.next();) {
    const Interval& activity = walk.thread().activity();
    const bool is_in_operator = static_cast<bool>(walk.thread().operation());
    has_seen_operator |= is_in_operator;
    if (trims && activity.role == Role::Collection) {
      if (has_seen_operator) collections.emplace_back(Blame::of(activity), walk.piece());
    } else if (const std::optional<Problem> problem = problem_of(activity, warm_time)) {
      costs.charge(*problem, Blame::of(activity), walk.piece());
    }
    if (!is_in_operator && collections.size() < kMostHeld) continue;
    for (const auto& [blame, piece] : std::exchange(collections, {}))
      costs.charge(Problem::GarbageCollection, blame, piece);
  }
  return findings_of(costs, context, steps, range);
}

}  // namespace prof::doctor
