#include <fmt/format.h>
#include <pthread.h>
#include <prof/export.hpp>
#include <prof/profiler.hpp>

#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>

#include "collector/drain/recording.hpp"
#include "collector/process/process_sampler.hpp"
#include "collector/store/new_trace.hpp"
#include "tracer/wire/handshake.hpp"
#include "tracer/wire/quiet_thread.hpp"

namespace prof {
namespace {

constexpr std::int64_t kSampleNs = 100'000'000;

// Makes this process's recorder record, for as long as it lasts.
class Attachment {
 public:
  Attachment(Level level, wire::ClockKind clock) {
    const int error =
        prof_detail_attach(wire::kVersion, static_cast<prof_level>(level), clock, &details_);
    if (error == EBUSY) throw Error("another Profiler is active in this process; stop it first");
    if (error == EPROTO)
      throw Error("libprof-tracer and libprof-collector are from different releases");
    if (error != 0) throw_system_error("cannot make the event buffer", error);
    dropped_before_ = details_.pool.header().dropped_events.load();
  }
  ~Attachment() { prof_detail_detach(); }
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;

  [[nodiscard]] drain::TraceClock clock() const { return {details_.clock, details_.start_ticks}; }
  [[nodiscard]] drain::PoolSource source() const {
    return {.pool = details_.pool,
            .reader = wire::Reader::Profiler,
            .first_token = details_.first_token,
            .dropped_before = dropped_before_};
  }

 private:
  wire::Attachment details_{};
  std::uint64_t dropped_before_ = 0;
};

std::atomic<int> sessions_in_process;

}  // namespace

// One recording, from start to stop. All of its work is on its own thread.
class Profiler::Session {
 public:
  Session(const ProfilerOptions& options, const std::filesystem::path& path, bool pick_name) {
    std::promise<void> started;
    std::future<void> start = started.get_future();
    // The thread may be inside SQLite, holding its locks, when another forks.
    [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] {
      if (sessions_in_process > 0) sqlite::refuse_in_this_process();
    });
    thread_ =
        wire::start_quiet_thread("prof-collector", [&, started = std::move(started)]() mutable {
          prof_detail_mute_thread();
          ++sessions_in_process;
          try {
            record(options, path, pick_name, started);
          } catch (...) {
            failure_ = std::current_exception();
          }
          --sessions_in_process;
          if (path_.empty()) started.set_value();
        });
    start.wait();
    if (path_.empty()) finish();
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] bool is_in_this_process() const { return pid_ == getpid(); }

  // Throws what went wrong on the thread.
  void finish() {
    {
      const std::scoped_lock lock(mutex_);
      is_stopping_ = true;
    }
    wake_.notify_one();
    thread_.join();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void record(const ProfilerOptions& options, const std::filesystem::path& path, bool pick_name,
              std::promise<void>& started) {
    static std::atomic<int> recordings_in_process;
    store::NewTrace trace(path, pick_name, options.replace);
    const std::filesystem::path absolute = std::filesystem::absolute(trace.path());
    const Attachment attachment(options.level, drain::best_clock());
    trace.keep();
    drain::Recording recording(trace.path(), store::WriteMode::Live, attachment.clock());
    recording.builder().set_property("recording_index", std::to_string(recordings_in_process++));
    Process& process = recording.builder().add_process({.pid = pid_, .host = host_name()});
    recording.attach(process.id, attachment.source(), 0);
    recording.commit();
    path_ = absolute;
    started.set_value();
    try {
      drain_until_stopped(recording, process);
    } catch (const std::exception& error) {
      recording.builder().abandon(fmt::format("the recording stopped early: {}", error.what()));
      throw;
    }
  }

  void drain_until_stopped(drain::Recording& recording, Process& process) {
    const process::SystemCpuMeter system_cpu;
    process::ProcessSampler sampler(recording.builder(), process);
    sampler.skip_the_past();
    const auto sample = [&] {
      if (const auto stat = process::read_stat(pid_))
        sampler.sample(*stat, recording.clock().now());
    };
    for (std::int64_t next_sample_ns = 0;;) {
      if (const std::int64_t now = recording.clock().now(); now >= next_sample_ns) {
        sample();
        next_sample_ns = now + kSampleNs;
      }
      const std::chrono::microseconds rest = recording.drain();
      std::unique_lock lock(mutex_);
      if (wake_.wait_for(lock, rest, [this] { return is_stopping_; })) break;
    }
    sample();
    sampler.flush();
    system_cpu.report(recording.builder());
    recording.close();
  }

  pid_t pid_ = getpid();
  std::filesystem::path path_;  // set once the recording has started
  std::exception_ptr failure_;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool is_stopping_ = false;
  std::thread thread_;
};

Profiler::Profiler(ProfilerOptions options) : options_(std::move(options)) {}

Profiler::~Profiler() {
  try {
    end_session();
  } catch (const std::exception&) {
    return;  // Only stop() has a caller to tell. The trace says that it was cut short.
  }
}

bool Profiler::active() const { return session_ && session_->is_in_this_process(); }

void Profiler::start() {
  if (active()) throw Error("this Profiler is active already; stop it first");
  end_session();
  std::filesystem::path path = options_.output;
  if (!path.empty() && format_of(path) != Format::Profdb) {
    throw Error(fmt::format(
        "a Profiler records to a .profdb, not to {}; export_trace() converts it", path.string()));
  }
  const bool pick_name = path.empty() || (!last_path_.empty() && !options_.replace);
  if (pick_name) path = path.empty() ? program_invocation_short_name : path.replace_extension();
  session_ = std::make_unique<Session>(options_, path, pick_name);
  last_path_ = session_->path();
  prof_detail_announce_start();
}

Trace Profiler::stop() {
  end_session();
  if (last_path_.empty()) throw Error("this Profiler has not been started");
  return Trace::open(last_path_);
}

void Profiler::end_session() {
  if (active()) return std::exchange(session_, nullptr)->finish();
  // In a forked child the thread is gone, and the file and the locks are the parent's.
  [[maybe_unused]] const Session* const left_alone = session_.release();
}

}  // namespace prof
