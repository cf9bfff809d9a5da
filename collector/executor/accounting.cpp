// Gives each instant of a step to one class.
#include <fmt/format.h>
#include <prof/executor.hpp>

#include <bit>
#include <queue>

#include "collector/trace/sweep.hpp"

namespace prof {
namespace {

using enum TimeClass;

// On one thread, the more particular activity wins.
constexpr std::array kWithinThread{Overhead,          DeviceAllocate, DeviceFree,    TaskEnqueue,
                                   GarbageCollection, Scheduling,     DataTransform, ShapeInference,
                                   Compute,           Operator,       DataLoad,      Executor};
// Between threads, the one that does the step's real work does.
constexpr std::array kAcrossThreads{Compute,           DeviceAllocate, DeviceFree,  DataTransform,
                                    ShapeInference,    Operator,       TaskEnqueue, Scheduling,
                                    GarbageCollection, Overhead,       Executor,    DataLoad};

constexpr std::size_t index_of(TimeClass time_class) {
  return static_cast<std::size_t>(time_class);
}

// The runtimes' own calls for memory need no marking.
TimeClass class_of_call(std::string_view name) {
  for (const std::string_view start :
       {"cudaMalloc", "cuMemAlloc", "cuMemCreate", "hipMalloc", "clCreateBuffer", "clSVMAlloc"}) {
    if (name.starts_with(start)) return DeviceAllocate;
  }
  for (const std::string_view start :
       {"cudaFree", "cuMemFree", "cuMemRelease", "hipFree", "clReleaseMemObject", "clSVMFree"}) {
    if (name.starts_with(start)) return DeviceFree;
  }
  return Outside;
}

TimeClass class_of(store::Name name, const AccountOptions& options) {
  if (const auto given = options.classes.find(name.text); given != options.classes.end())
    return given->second;
  if (name.kind == Kind::Runtime) return class_of_call(name.text);
  for (const TimeClass candidate : kWithinThread) {
    if (to_string(candidate) == to_string(name.kind)) return candidate;
  }
  return Outside;
}

// How many of each class there are, and which of those that there are any of comes first.
template <const auto& kOrder>
class Contenders {
 public:
  // Returns whether that was the first of its class, or the last.
  bool change(TimeClass time_class, int by) {
    std::int32_t& count = counts_[index_of(time_class)];
    count += by;
    if (time_class == Outside || count != (by > 0 ? 1 : 0)) return false;
    present_ ^= 1U << kRanks[index_of(time_class)];
    return true;
  }
  [[nodiscard]] bool has(TimeClass time_class) const { return counts_[index_of(time_class)] > 0; }
  [[nodiscard]] TimeClass first() const {
    return present_ != 0 ? kOrder[static_cast<std::size_t>(std::countr_zero(present_))] : Outside;
  }

 private:
  static constexpr auto kRanks = [] {
    std::array<std::size_t, kTimeClasses> ranks{};
    for (std::size_t rank = 0; rank < kOrder.size(); ++rank) ranks[index_of(kOrder[rank])] = rank;
    return ranks;
  }();

  std::array<std::int32_t, kTimeClasses> counts_{};
  std::uint32_t present_ = 0;
};

// Takes begins in order of time. Its clock runs only during steps, so whatever is outside them
// lasts no time.
class Accountant {
 public:
  explicit Accountant(std::size_t threads) : threads_(threads) {}

  void begin(std::size_t thread, TimeClass time_class, const store::Row& span) {
    end_until(span.start);
    if (time_class == Step || open_steps_ > 0) ++counts_[index_of(time_class)];
    change(thread, time_class, 1);
    ends_.push({span.end, static_cast<std::uint32_t>(thread), time_class});
  }

  std::array<ClassTime, kTimeClasses> finish() {
    end_until(store::kMaxTimeNs);
    counts_[index_of(Launch)] = counts_[index_of(Compute)];
    counts_[index_of(Outside)] = counts_[index_of(Step)];
    totals_[index_of(Step)] = clock_;
    totals_[index_of(Outside)] = own_[index_of(Outside)] + own_[index_of(DataLoad)];
    std::array<ClassTime, kTimeClasses> classes;
    for (std::size_t index = 0; index < kTimeClasses; ++index) {
      const auto time_class = static_cast<TimeClass>(index);
      classes[index] = {
          time_class, counts_[index], totals_[index],
          time_class != Step && time_class != Launch ? std::optional(own_[index]) : std::nullopt};
    }
    return classes;
  }

 private:
  struct End {
    std::int64_t time;
    std::uint32_t thread;
    TimeClass time_class;

    bool operator<(const End& other) const { return time > other.time; }
  };

  void advance(std::int64_t time) {
    time = std::max(time, now_);
    const std::int64_t passed = open_steps_ > 0 ? time - now_ : 0;
    own_[index_of(across_.first())] += passed;
    clock_ += passed;
    now_ = time;
  }

  void end_until(std::int64_t time) {
    for (; !ends_.empty() && ends_.top().time <= time; ends_.pop()) {
      advance(ends_.top().time);
      change(ends_.top().thread, ends_.top().time_class, -1);
    }
    advance(time);
  }

  void change(std::size_t number, TimeClass time_class, int by) {
    if (time_class == Step) {
      open_steps_ += by;
      return;
    }
    Contenders<kWithinThread>& thread = threads_[number];
    const auto is_launching = [&] {
      return thread.has(Compute) && !thread.has(DeviceAllocate) ? 1 : 0;
    };
    const TimeClass before = thread.first();
    const int was_launching = is_launching();
    if (!thread.change(time_class, by)) return;
    totals_[index_of(time_class)] -= by * clock_;
    totals_[index_of(Launch)] -= (is_launching() - was_launching) * clock_;
    across_.change(before, -1);
    across_.change(thread.first(), 1);
  }

  std::vector<Contenders<kWithinThread>> threads_;
  Contenders<kAcrossThreads> across_;
  std::priority_queue<End> ends_;
  std::int64_t open_steps_ = 0;
  std::int64_t now_ = 0;
  std::int64_t clock_ = 0;
  std::array<std::int64_t, kTimeClasses> counts_{};
  std::array<std::int64_t, kTimeClasses> totals_{};
  std::array<std::int64_t, kTimeClasses> own_{};
};

struct Threads {
  std::vector<store::LaneInfo> lanes;
  absl::flat_hash_map<TrackId, std::size_t> numbers;
};

StepAccount account(const Trace& trace, const Process& process, Threads threads,
                    const AccountOptions& options, trace::ProgressMeter& meter) {
  store::StoreReader& reader = trace.view().reader();
  const std::optional<LaneId> steps = reader.step_lane(process.id);
  // Of those that start together, the step must come first.
  if (steps) threads.lanes.insert(threads.lanes.begin(), reader.lane(*steps));
  std::ranges::stable_sort(threads.lanes, {}, &store::LaneInfo::depth);
  Accountant accountant(threads.numbers.size());
  const TimeRange extent = trace.extent();
  if (!steps)
    accountant.begin(0, Step,
                     {.start = std::max(process.start_ns, extent.start_ns),
                      .end = std::max(process.start_ns, process.end_ns)});

  trace::Presenter presenter(reader);
  store::Memo<store::NameId, TimeClass> classes;
  for (trace::Sweep sweep(trace.view(), threads.lanes); sweep.next(); meter.add()) {
    const trace::Event event = sweep.event();
    const store::Row& span = event.row();
    if (event.lane->id == steps) {
      accountant.begin(0, Step, span);
    } else if (const TimeClass time_class = classes.get(
                   span.name, [&] { return class_of(presenter.name(span.name), options); });
               time_class != Outside) {
      accountant.begin(threads.numbers[event.lane->track], time_class, span);
    }
  }
  return {.process = process.id, .has_steps = steps.has_value(), .classes = accountant.finish()};
}

}  // namespace

std::string_view to_string(TimeClass time_class) {
  constexpr std::array<std::string_view, kTimeClasses> kNames{
      "step",       "outside",         "data_load",       "executor",       "operator",
      "compute",    "launch",          "shape_inference", "data_transform", "garbage_collection",
      "scheduling", "device_allocate", "device_free",     "task_enqueue",   "overhead"};
  return kNames.at(index_of(time_class));
}

std::vector<StepAccount> account_steps(const Trace& trace, const AccountOptions& options) {
  for (const auto& [name, time_class] : options.classes) {
    if (time_class == Step || time_class == Launch || time_class > Overhead)
      throw Error(fmt::format(
          "'{}' cannot be in the class step or launch, which are sums of others", name));
  }
  absl::flat_hash_map<ProcessId, Threads> by_process;
  for (const Track& track : trace.tracks()) {
    if (track.kind != TrackKind::Thread) continue;
    Threads& threads = by_process[track.process];
    threads.numbers.emplace(track.id, threads.numbers.size());
    std::ranges::copy(trace.view().reader().lanes_of(track.id), std::back_inserter(threads.lanes));
  }
  trace::ProgressMeter meter(options.progress, trace::expected_events(trace.view()));
  std::vector<StepAccount> accounts;
  for (const Process& process : trace.processes()) {
    const StepAccount one =
        account(trace, process, std::move(by_process[process.id]), options, meter);
    const auto is_marked = [&](TimeClass time_class) {
      return time_class != Overhead && one[time_class].count > 0;
    };
    if (one.has_steps ? one[Step].count > 0 : std::ranges::any_of(kWithinThread, is_marked))
      accounts.push_back(one);
  }
  return accounts;
}

}  // namespace prof
