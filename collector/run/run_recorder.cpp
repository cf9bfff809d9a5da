#include "collector/run/run_recorder.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "collector/process/command_line.hpp"
#include "collector/process/ranks.hpp"
#include "tracer/cuda/device_node.hpp"

namespace prof::run {

RunRecorder::RunRecorder(const std::filesystem::path& path, const RunOptions& options,
                         drain::TraceClock clock, Poller& poller,
                         std::unique_ptr<Listener> listener)
    : recording_(path, store::WriteMode::LiveOutOfHost, std::move(clock), options.keep_last),
      processes_(recording_.builder(), recording_.clock(), poller,
                 [this](const Process& process) { inspect(process); }),
      listener_(std::move(listener)),
      windows_(options, recording_, *listener_, poller) {}

void RunRecorder::start(pid_t command_pid, const RunOptions& options, pid_t helper_pid,
                        Sampling sampling) {
  const std::vector<std::string>& command = options.command;
  const std::vector<std::string> environment = process::read_environment(getpid());
  builder().set_property("command", process::without_environment(command, environment));
  processes_.ignore(helper_pid);
  Process& process = processes_.follow(command_pid, 0, 0).process();
  process.command = process.name = process::program_name(command);
  process::note_rank(builder(), process, environment);
  if (process.name == "srun") {
    builder().warn(
        "Slurm starts srun's tasks apart from it, where prof cannot follow; use srun prof run -- "
        "COMMAND");
  }
  recording_.set_command(process.id);

  reach_ = ReachCheck(options, sampling.uses_timer);
  reach_.check_command(command.front(), builder());
  recording_.set_heap_sampling(options.heap.value_or(0));
  if (sampling.perf || sampling.uses_timer) {
    builder().set_property(store::kSamplePeriodProperty, std::to_string(sampling.period_ns));
    builder().set_property("sampler", sampling.uses_timer ? "timer" : "perf_event");
  } else if (!sampling.problem.empty()) {
    builder().set_property(store::kSamplingProblemProperty, sampling.problem);
  }
  if (sampling.uses_timer) timer_period_ns_ = sampling.period_ns;
  if (sampling.perf)
    samples_.emplace(std::move(sampling.perf), recording_, processes_,
                     options.windows.starts_paused());
}

void RunRecorder::warn_users_of_cuda(const std::string& problem, bool now) {
  cuda_warning_ = "the program uses CUDA, but only its host side was recorded: " + problem;
  if (now) builder().warn(std::exchange(cuda_warning_, {}));
}

void RunRecorder::inspect(const Process& process) {
  const auto pid = static_cast<pid_t>(process.pid);
  reach_.check_process(process, builder());
  // PyTorch loads CUDA's libraries wherever it runs.
  if (!cuda_warning_.empty() && process::has_library(pid, "libcudart") &&
      (cuda::has_device_node() || !process::has_library(pid, "libtorch")))
    builder().warn(std::exchange(cuda_warning_, {}));
  if (has_warned_of_namespace_ || process::shares_our_network(pid) ||
      !process::has_library(pid, "libprof-tracer"))
    return;
  has_warned_of_namespace_ = true;
  builder().warn(
      fmt::format("{} (pid {}) is in another network namespace; a process that starts there cannot "
                  "reach prof, and its scopes are not recorded",
                  process.name, pid));
}

void RunRecorder::note_child_exit(pid_t pid, int wait_status, const rusage& usage) {
  for (const timeval& time : {usage.ru_utime, usage.ru_stime}) {
    reaped_cpu_ns_ += time.tv_sec * 1'000'000'000 + time.tv_usec * 1000;
  }
  if (!processes_.is_descendant(pid)) return;
  processes_.note_exit(pid, wait_status);

  // The kernel's peak also covers the process's reaped children, and what it was before exec: a
  // copy of prof.
  rusage own{};
  getrusage(RUSAGE_SELF, &own);
  if (usage.ru_maxrss <= own.ru_maxrss ||
      process::read_stat(pid).value_or(process::Stat{}).reaped_faults != 0)
    return;
  Process& process = processes_.follow(pid, 0, 0).process();
  process.peak_resident_bytes =
      std::max<std::int64_t>(process.peak_resident_bytes, usage.ru_maxrss * 1024);
}

void RunRecorder::admit(const Arrival& arrival) {
  const pid_t pid = arrival.peer.pid;
  const wire::Hello& hello = arrival.hello;
  const bool is_descendant = processes_.is_descendant(pid);
  // Anyone can connect to an abstract socket. Only root's own descendants may be another user's.
  if (arrival.peer.uid != geteuid() && (geteuid() != 0 || !is_descendant)) return;

  const std::int64_t now = recording_.clock().now();
  const bool is_same_version = hello.version == wire::kVersion;
  const std::int64_t time =
      is_same_version ? std::clamp<std::int64_t>(recording_.clock().to_ns(hello.ticks), 0, now)
                      : now;
  process::ProcessSampler& sampler =
      processes_.follow(pid, is_same_version ? hello.parent_pid : 0, time);
  Process& process = sampler.process();
  process.start_ns = std::min(process.start_ns, time);
  if (is_same_version) sampler.tell_name(hello.process_name.data());

  std::optional<drain::PoolSource> source;
  try {
    source = arrival.map_pool();
  } catch (const Error& error) {
    builder().warn(fmt::format("the scopes and other events of process {} were not recorded: {}",
                               pid, error.what()));
  }
  if (source) recording_.attach(process.id, *source, time);
}

// A process says hello before it exits, so the hellos of those that have exited are all waiting.
// So are their samples.
void RunRecorder::close_exited() {
  const std::vector<pid_t> exited = processes_.exited();
  while (const std::optional<Arrival> arrival = listener_->next()) admit(*arrival);
  if (samples_) samples_->record_new();
  for (const pid_t pid : exited) {
    const process::ProcessTree::Exit exit = processes_.forget(pid);
    recorded_cpu_ns_ += exit.cpu_ns;
    recording_.detach(exit.process, exit.time);
    builder().close_process(exit.process, exit.time);
  }
}

std::chrono::nanoseconds RunRecorder::work() {
  std::int64_t next_poll_ns = processes_.poll();
  close_exited();
  const std::chrono::nanoseconds rest = recording_.drain();
  next_poll_ns = std::min(next_poll_ns, windows_.work());
  return std::min(rest, std::chrono::nanoseconds(next_poll_ns - recording_.clock().now()));
}

// They cannot be counted, but the kernel adds up their CPU time.
void RunRecorder::warn_of_missed_processes() {
  constexpr std::int64_t kWorthMentioningNs = 100'000'000;
  const std::int64_t missed_ns = reaped_cpu_ns_ - recorded_cpu_ns_;
  if (missed_ns < kWorthMentioningNs || missed_ns < reaped_cpu_ns_ / 4) return;
  builder().warn(
      fmt::format("{}% of the run's CPU time is in no process's total: processes ended before or "
                  "between their samples",
                  100 * missed_ns / reaped_cpu_ns_));
}

void RunRecorder::close() {
  close_exited();
  processes_.discover();
  processes_.sample_all();
  close_exited();

  constexpr std::size_t kMaxNamed = 10;
  std::vector<std::string> names;
  const std::vector<const Process*> running = processes_.running();
  for (const Process* process : std::span(running).first(std::min(running.size(), kMaxNamed))) {
    names.push_back(fmt::format("{} (pid {})", process->name, process->pid));
  }
  if (running.size() > kMaxNamed)
    names.push_back(fmt::format("and {} more", running.size() - kMaxNamed));
  if (!names.empty()) {
    builder().warn(
        fmt::format("still running when the command ended, and recorded only until then: {}",
                    fmt::join(names, ", ")));
  }
  warn_of_missed_processes();
  if (timer_period_ns_ != 0 && !windows_.has_paused()) {
    const std::int64_t percent = sampling::unsampled_percent(
        reaped_cpu_ns_, builder().store().samples().count(), timer_period_ns_);
    builder().set_property(store::kUnsampledProperty, std::to_string(percent));
  }
  cpu_.report(builder());
  recording_.close();
}

}  // namespace prof::run
