#pragma once

#include <sys/resource.h>

#include <chrono>
#include <filesystem>
#include <memory>
#include <span>

#include "collector/drain/recording.hpp"
#include "collector/process/process_tree.hpp"
#include "collector/run/listener.hpp"
#include "collector/run/reach.hpp"
#include "collector/run/sample_recorder.hpp"
#include "collector/run/window_keeper.hpp"

namespace prof::run {

// Records the processes under `prof run`: their pools, their samples and how they ended.
class RunRecorder {
 public:
  RunRecorder(const std::filesystem::path& path, const RunOptions& options, drain::TraceClock clock,
              Poller& poller, std::unique_ptr<Listener> listener);

  tree::TraceBuilder& builder() { return recording_.builder(); }
  void start(pid_t command_pid, const RunOptions& options, pid_t helper_pid, Sampling sampling);

  // Says why CUDA is not traced, now or once a process turns out to use it.
  void warn_users_of_cuda(const std::string& problem, bool now);

  // A handle says that a process has exited.
  void note_exit(pid_t pid) { processes_.note_exit(pid); }
  void note_child_exit(pid_t pid, int wait_status, const rusage& usage);

  // Returns how long the caller may rest before the next call.
  std::chrono::nanoseconds work();
  [[nodiscard]] bool has_running_processes() const { return !processes_.running().empty(); }
  [[nodiscard]] bool was_ever_on() const { return recording_.first_recorded_at().has_value(); }
  void commit() { recording_.commit(); }
  void close();

 private:
  void admit(const Arrival& arrival);
  void close_exited();
  void inspect(const Process& process);
  void warn_of_missed_processes();

  drain::Recording recording_;
  process::ProcessTree processes_;
  std::unique_ptr<Listener> listener_;
  WindowKeeper windows_;
  std::optional<SampleRecorder> samples_;
  ReachCheck reach_;
  process::SystemCpuMeter cpu_;
  std::string cuda_warning_;
  bool has_warned_of_namespace_ = false;
  std::int64_t timer_period_ns_ = 0;
  std::int64_t reaped_cpu_ns_ = 0;    // of every descendant that has been waited for
  std::int64_t recorded_cpu_ns_ = 0;  // of those in the trace
};

}  // namespace prof::run
