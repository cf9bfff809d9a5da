#include <fmt/format.h>
#include <prof/devices.h>
#include <pthread.h>
#include <prof/export.hpp>
#include <prof/profiler.hpp>

#include <atomic>
#include <cstdlib>
#include <thread>
#include <utility>

#include "collector/profiler/result_queue.hpp"
#include "collector/profiler/schedule.hpp"
#include "collector/profiler/session.hpp"
#include "tracer/wire/device_calls.hpp"
#include "tracer/wire/handshake.hpp"
#include "tracer/wire/profiler_calls.hpp"
#include "tracer/wire/python_calls.hpp"

namespace prof {
namespace {

namespace fs = std::filesystem;
using profiler::Phase;
using profiler::Place;
using profiler::ResultQueue;

// Of every Profiler's state. It is held through a start, a stop and a turn of the schedule.
constinit std::mutex mutex;
thread_local bool holds_mutex = false;
// While one is active, or the mutex is held, some thread may be inside SQLite with its locks.
constinit std::atomic<int> uses_of_sqlite;
// A stop holds the mutex while it waits for on_result.
constinit std::atomic<bool> is_awaiting_results;

class Lock {
 public:
  Lock() noexcept {
    holds_mutex = true;
    mutex.lock();
    ++uses_of_sqlite;
  }
  explicit Lock(std::adopt_lock_t /*taken*/) noexcept {
    holds_mutex = true;
    ++uses_of_sqlite;
  }
  ~Lock() {
    --uses_of_sqlite;
    mutex.unlock();
    holds_mutex = false;
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

  // Not if exit() was called from the callback, or from a signal handler in the middle of a call.
  static bool can_be_taken() { return !ResultQueue::is_in_callback() && !holds_mutex; }
};

void refuse_from_callback() {
  if (ResultQueue::is_in_callback()) throw Error("a Profiler cannot be called from its on_result");
}

[[gnu::constructor]] void on_load() {
  prof_detail_expect_profiler();
  pthread_atfork(nullptr, nullptr, [] {
    new (&mutex) std::mutex;
    is_awaiting_results = false;
    if (uses_of_sqlite > 0) sqlite::refuse_in_this_process();
  });
}

drain::KeepLast keep_last_of(const ProfilerOptions& options) {
  return {.bytes = options.keep_last,
          .slow_step_ns = options.slow_step.count(),
          .max_windows = options.max_windows};
}

std::uint32_t switches_of(const ProfilerOptions& options) {
  const auto unless = [](bool is_wanted, std::uint32_t switches) {
    return is_wanted ? 0 : switches;
  };
  return wire::all_switches(static_cast<prof_level>(options.level)) &
         ~(unless(options.host, PROF_DETAIL_STEPS - 1) |
           unless(options.devices, PROF_DETAIL_DEVICES) |
           unless(options.memory, PROF_DETAIL_MEMORY) |
           unless(options.details, PROF_DETAIL_DETAILS));
}

void check(const ProfilerOptions& options) {
  if (!options.output.empty() && format_of(options.output) != Format::Profdb) {
    throw Error(
        fmt::format("a Profiler records to a .profdb, not to {}; export the trace to convert it",
                    options.output.string()));
  }
  if (options.level > Level::All) throw Error("a Profiler's level is Default, Operator or All");
  if (!options.devices && !options.plugins.empty())
    throw Error("a Profiler with no devices has no use for plug-ins");
  if (options.slow_step.count() != 0 && options.keep_last == 0)
    throw Error("a Profiler's slow_step is a trigger only with keep_last");
  keep_last_of(options).check();
  const Schedule schedule = options.schedule.value_or(Schedule{});
  if (schedule.record == 0) throw Error("a schedule must record at least one step");
  if ((schedule.closed | schedule.warm_up | schedule.record) >> 62 != 0)
    throw Error("a schedule cannot have a negative number of steps");
}

}  // namespace

// Its methods are called under the lock.
class Profiler::State {
 public:
  explicit State(ProfilerOptions options) : options_(std::move(options)) { check(options_); }

  [[nodiscard]] bool is_active() const { return active_in_ == getpid(); }

  void prepare() const {
    if (!options_.devices) return;
    for (const fs::path& plugin : options_.plugins) {
      if (prof_load_plugin(plugin.c_str()) != PROF_DEVICE_OK)
        throw Error(prof_take_device_error().text);
    }
    prof_detail_prepare_devices();
  }

  void start() {
    if (is_active()) throw Error("this Profiler is active already; stop it first");
    if (active != nullptr && active->is_active())
      throw Error("another Profiler is active in this process; stop it first");
    forget_parent();
    prepare();
    folder_ = fs::current_path();
    prof_detail_forget_step_source();
    steps_ = 0;
    rounds_ = 0;
    [[maybe_unused]] static const int registered = std::atexit(on_exit);
    const Place first =
        options_.schedule ? profiler::place_of(*options_.schedule, 0) : Place{Phase::Record};
    // Now, while there is a caller to tell.
    if (first.phase != Phase::Record) {
      const profiler::SessionPlan plan = next_plan();
      const OutputFile trial(plan.path, plan.pick_name || plan.replace);
    }
    enter(first);
    ++uses_of_sqlite;
    active = this;
    active_in_ = getpid();
    if (options_.schedule) prof_detail_on_step(on_step);
  }

  void stop(bool keeps_recording) {
    forget_parent();
    if (!is_active()) return;
    prof_detail_on_step(nullptr);
    attempt([&] { leave(keeps_recording); });
    is_awaiting_results = true;
    attempt([this] {
      if (const std::exception_ptr failure = results_->finish()) std::rethrow_exception(failure);
    });
    is_awaiting_results = false;
    --uses_of_sqlite;
    active = nullptr;
    active_in_ = 0;
  }

  Trace result() {
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    std::error_code ignored;
    if (fs::exists(last_path_, ignored)) return Trace::open(last_path_);
    return profiler::empty_trace(last_path_.empty()
                                     ? "the Profiler has recorded nothing"
                                     : "the Profiler's last trace has been moved or deleted");
  }

  void forget_results() {
    failure_ = nullptr;
    last_path_.clear();
  }

 private:
  static inline State* active = nullptr;

  static void on_step() {
    if (!Lock::can_be_taken()) return;
    // The callback may need something that this thread holds, such as Python's lock.
    while (!mutex.try_lock()) {
      if (is_awaiting_results) return;
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    const Lock lock(std::adopt_lock);
    if (active != nullptr && active->is_active()) active->advance();
  }

  // exit() destroys no local Profiler. What its callback needs may be gone, so that is left to a
  // stop() or a destructor that is still to come.
  static void on_exit() {
    if (!Lock::can_be_taken()) return;
    const Lock lock;
    if (active == nullptr || !active->is_active()) return;
    prof_detail_on_step(nullptr);
    active->attempt([] { active->leave(true); });
  }

  // The first failure waits for stop(), and the schedule goes on.
  template <class Action>
  void attempt(const Action& action) {
    try {
      action();
    } catch (...) {
      if (!failure_) failure_ = std::current_exception();
    }
  }

  void advance() {
    if (!options_.schedule) return;
    const Place next = profiler::place_of(*options_.schedule, ++steps_);
    if (next == place_) return;
    if (place_.phase != Phase::WarmUp) attempt([this] { leave(true); });
    attempt([this] { results_->deliver(); });
    attempt([&] { enter(next); });
  }

  [[nodiscard]] profiler::SessionPlan next_plan() const {
    fs::path path = options_.output;
    const bool pick_name = path.empty() || (recordings_ > 0 && !options_.replace);
    if (pick_name) path = path.empty() ? program_invocation_short_name : path.replace_extension();
    // A round never replaces an earlier one, which its callback may not have had yet.
    if (!pick_name && rounds_ > 0) path.replace_extension(fmt::format(".{}.profdb", rounds_ + 1));
    return {.path = folder_ / path,
            .pick_name = pick_name,
            .replace = options_.replace,
            .number = std::max(recordings_, 2),
            .keep_last = keep_last_of(options_),
            .earlier_steps = steps_};
  }

  void enter(Place place) {
    place_ = place;
    if (place.phase == Phase::Closed) return;
    if (place.phase == Phase::Record) {
      session_ = std::make_unique<profiler::Session>(next_plan());
      ++recordings_;
      ++rounds_;
      round_began_at_ = steps_;
    }
    is_switched_on_ = true;
    prof_detail_set_switches(switches_of(options_) &
                             (session_ ? ~0U : unsigned{PROF_DETAIL_DEVICES}));
    prof_detail_announce(wire::Moment::Start);
    // Otherwise the first step begins with the first event, as under `prof run`.
    if (session_ && (options_.schedule || !options_.host || session_->process_has_stepped()))
      prof_detail_device_record(wire::Type::Recording, &wire::kProfilerStarted, nullptr, 0);
  }

  void leave(bool keeps_recording) {
    place_ = {};
    if (!std::exchange(is_switched_on_, false)) return;
    prof_detail_announce(wire::Moment::LastCall);
    prof_detail_set_switches(0);
    const std::chrono::nanoseconds timeout =
        session_ && keeps_recording ? options_.device_timeout : std::chrono::milliseconds();
    const std::uint64_t unfinished = options_.devices
                                         ? prof_detail_stop_devices(static_cast<std::uint64_t>(
                                               std::max<std::int64_t>(timeout.count(), 0)))
                                         : 0;
    const std::unique_ptr<profiler::Session> session = std::move(session_);
    if (!session) return;
    const fs::path previous = std::exchange(last_path_, session->path());
    attempt([&] { session->finish(unfinished); });
    if (!keeps_recording) {
      fs::remove(last_path_);
    } else if (is_empty_last_round()) {
      fs::remove(std::exchange(last_path_, previous));
    } else {
      results_->add(last_path_);
    }
  }

  // The last step of a loop can open a round that nothing follows.
  [[nodiscard]] bool is_empty_last_round() const {
    if (rounds_ < 2 || steps_ != round_began_at_) return false;
    const TraceInfo info = Trace::open(last_path_).info();
    return info.spans == 0 && info.instants == 0;
  }

  // In a forked child the threads are gone, and the file and the locks are the parent's.
  void forget_parent() {
    if (active_in_ == 0 || is_active()) return;
    [[maybe_unused]] const std::pair left_alone(session_.release(), results_.release());
    results_ = std::make_unique<ResultQueue>(options_.on_result);
    if (active == this) active = nullptr;
    active_in_ = 0;
    is_switched_on_ = false;
    forget_results();
  }

  ProfilerOptions options_;
  std::atomic<pid_t> active_in_ = 0;
  fs::path folder_;
  std::uint64_t steps_ = 0;
  Place place_;
  bool is_switched_on_ = false;
  std::unique_ptr<profiler::Session> session_;
  int recordings_ = 0;
  int rounds_ = 0;  // those since the start
  std::uint64_t round_began_at_ = 0;
  fs::path last_path_;
  std::unique_ptr<ResultQueue> results_ = std::make_unique<ResultQueue>(options_.on_result);
  std::exception_ptr failure_;
};

Profiler::Profiler(ProfilerOptions options) : state_(std::make_unique<State>(std::move(options))) {}

// Only stop() has a caller to tell of a failure. The trace says that it was cut short.
Profiler::~Profiler() {
  if (!Lock::can_be_taken()) {
    [[maybe_unused]] const State* const left_alone = state_.release();
    return;
  }
  const Lock lock;
  state_->stop(true);
}

void Profiler::prepare() {
  refuse_from_callback();
  const Lock lock;
  state_->prepare();
}

void Profiler::start() {
  refuse_from_callback();
  const Lock lock;
  state_->start();
}

Trace Profiler::stop() {
  refuse_from_callback();
  const Lock lock;
  state_->stop(true);
  return state_->result();
}

void Profiler::reset() noexcept {
  if (!Lock::can_be_taken()) return;
  const Lock lock;
  state_->stop(false);
  state_->forget_results();
}

bool Profiler::active() const noexcept { return state_->is_active(); }

}  // namespace prof
