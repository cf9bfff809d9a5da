#include "collector/profiler/session.hpp"

#include <fmt/format.h>

#include <atomic>

#include "collector/process/process_sampler.hpp"
#include "collector/store/new_trace.hpp"
#include "tracer/wire/handshake.hpp"
#include "tracer/wire/quiet_thread.hpp"

namespace prof::profiler {
namespace {

constexpr std::int64_t kSampleNs = 100'000'000;

// Makes the calling thread a reader of this process's pool, for as long as it lasts.
class Attachment {
 public:
  Attachment() {
    const int error = prof_detail_attach(wire::kVersion, drain::best_clock(), &details_);
    if (error == EBUSY) throw Error("another Profiler is active in this process; stop it first");
    if (error == EPROTO)
      throw Error("libprof-tracer and libprof-collector are from different releases");
    if (error != 0) throw_system_error("cannot make the event buffer", error);
    dropped_before_ = details_.pool.header().dropped_events.load();
  }
  ~Attachment() { prof_detail_detach(); }
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;

  [[nodiscard]] std::uint64_t steps() const { return details_.steps; }
  [[nodiscard]] drain::TraceClock clock() const { return {details_.clock, details_.start_ticks}; }
  [[nodiscard]] drain::PoolSource source(std::uint64_t earlier_steps) const {
    return {.pool = details_.pool,
            .reader = wire::Reader::Profiler,
            .first_token = details_.first_token,
            .dropped_before = dropped_before_,
            .steps = {.first = steps() - std::min(steps(), earlier_steps)}};
  }

 private:
  wire::Attachment details_{};
  std::uint64_t dropped_before_ = 0;
};

}  // namespace

Session::Session(const SessionPlan& plan) {
  std::promise<void> started;
  const std::future<void> start = started.get_future();
  thread_ = wire::start_quiet_thread("prof-collector", [&, started = std::move(started)]() mutable {
    prof_detail_mute_thread();
    try {
      record(plan, started);
    } catch (...) {
      failure_ = std::current_exception();
    }
    if (path_.empty()) started.set_value();
  });
  start.wait();
  if (path_.empty()) finish(0);
}

void Session::finish(std::uint64_t unfinished) {
  {
    const std::scoped_lock lock(mutex_);
    unfinished_at_stop_ = unfinished;
  }
  wake_.notify_one();
  thread_.join();
  if (failure_) std::rethrow_exception(failure_);
}

void Session::record(const SessionPlan& plan, std::promise<void>& started) {
  static std::atomic<int> recordings_in_process;
  store::NewTrace trace(plan.path, plan.pick_name, plan.replace, plan.number);
  const Attachment attachment;
  trace.keep();
  drain::Recording recording(trace.path(), store::WriteMode::Live, attachment.clock(),
                             plan.keep_last);
  recording.builder().set_property("recording_index", std::to_string(recordings_in_process++));
  Process& process = recording.builder().add_process({.pid = getpid(), .host = host_name()});
  recording.attach(process.id, attachment.source(plan.earlier_steps), 0);
  recording.commit();
  has_stepped_ = attachment.steps() > 0;
  path_ = trace.path();
  started.set_value();
  try {
    drain_until_stopped(recording, process);
  } catch (const std::exception& error) {
    recording.builder().abandon(fmt::format("the recording stopped early: {}", error.what()));
    throw;
  }
}

void Session::drain_until_stopped(drain::Recording& recording, Process& process) {
  const process::SystemCpuMeter system_cpu;
  process::ProcessSampler sampler(recording.builder(), process);
  sampler.skip_the_past();
  const auto sample = [&] {
    if (const auto stat = process::read_stat(getpid()))
      sampler.sample(*stat, recording.clock().now());
  };
  std::optional<std::uint64_t> unfinished;
  for (std::int64_t next_sample_ns = 0; !unfinished;) {
    if (const std::int64_t now = recording.clock().now(); now >= next_sample_ns) {
      sample();
      next_sample_ns = now + kSampleNs;
    }
    const std::chrono::microseconds rest = recording.drain();
    std::unique_lock lock(mutex_);
    wake_.wait_for(lock, rest, [this] { return unfinished_at_stop_.has_value(); });
    unfinished = unfinished_at_stop_;
  }
  if (*unfinished != 0) {
    recording.builder().lose(process.id, cause::kDeviceUnfinished,
                             static_cast<std::int64_t>(*unfinished), recording.clock().now());
  }
  sample();
  sampler.flush();
  system_cpu.report(recording.builder());
  recording.close();
}

Trace empty_trace(std::string_view warning) {
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(error);
  const OutputFile file((error ? "/tmp" : folder) / "prof-empty.profdb", true);
  store::create_empty_trace(file);
  tree::TraceBuilder builder(file.temporary_path(), file.path(), store::WriteMode::Batch);
  builder.warn(warning);
  builder.close(0);
  return Trace::open(file.temporary_path());
}

}  // namespace prof::profiler
