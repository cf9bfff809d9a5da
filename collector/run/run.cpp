#include "collector/run/run.hpp"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <thread>

#include "collector/process/ranks.hpp"
#include "collector/run/child.hpp"
#include "collector/run/injection.hpp"
#include "collector/run/run_recorder.hpp"
#include "collector/store/new_trace.hpp"
#include "tracer/wire/artifact_message.hpp"

namespace prof::run {
namespace {

class Run {
 public:
  explicit Run(const RunOptions& options)
      : options_(options),
        sampling_(plan_sampling(options)),
        injection_(plan_injection(options, sampling_.uses_timer ? sampling_.period_ns : 0)) {}

  RunResult run() {
    poller_.watch(signals_.descriptor());
    auto listener = std::make_unique<Listener>(poller_);
    const wire::ClockKind clock_kind = drain::best_clock();
    injection_.variables.emplace_back(wire::kCollectorVariable,
                                      listener->invitation(options_, clock_kind));
    listener->set_paused(options_.windows.starts_paused());
    if (options_.artifacts)
      injection_.variables.emplace_back(wire::kArtifactsVariable, *options_.artifacts);

    store::NewTrace trace(options_.output, options_.pick_name, options_.replace);
    result_.trace = trace.path();
    if (!sampling_.uses_timer) result_.sampling_problem = sampling_.problem;
    const drain::TraceClock clock(clock_kind, wire::read_ticks(clock_kind));
    Child child(options_.command, injection_.variables, signals_);
    attempt([&] {
      trace.keep();
      recorder_.emplace(result_.trace, options_, clock, poller_, std::move(listener));
      recorder_->start(child.pid(), options_, child.witness_pid(), std::move(sampling_));
      for (const std::string& warning : injection_.warnings) recorder_->builder().warn(warning);
      if (!injection_.cuda_problem.empty())
        recorder_->warn_users_of_cuda(injection_.cuda_problem,
                                      is_cuda_program(options_.command.front()));
    });
    listener.reset();
    supervise(child);
    wait_for_helpers();
    with_recorder([this](RunRecorder& recorder) {
      recorder.close();
      result_.was_ever_on = recorder.was_ever_on();
    });
    return result_;
  }

 private:
  void supervise(Child& child) {
    const Child::Hooks hooks{
        .on_exit =
            [this](pid_t pid, int wait_status, const rusage& usage) {
              with_recorder([&](RunRecorder& recorder) {
                recorder.note_child_exit(pid, wait_status, usage);
              });
            },
        .before_stop = [this] { with_recorder([](RunRecorder& recorder) { recorder.commit(); }); }};
    std::optional<int> status;
    for (; !status; status = child.exit_status()) {
      std::chrono::nanoseconds rest = std::chrono::hours(1);
      with_recorder([&](RunRecorder& recorder) { rest = recorder.work(); });
      const std::vector<int> ready = poller_.wait(rest);
      if (!ready.empty()) child.handle_signals(hooks);
      for (const pid_t pid : ready)
        with_recorder([&](RunRecorder& recorder) { recorder.note_exit(pid); });
    }
    result_.exit_status = *status;
    result_.died_of_ctrl_c = child.died_of_ctrl_c();
  }

  // Helpers, such as that of Python's multiprocessing, end a moment after the program does.
  void wait_for_helpers() {
    using namespace std::chrono_literals;
    const auto deadline = std::chrono::steady_clock::now() + 200ms;
    with_recorder([&](RunRecorder& recorder) {
      for (recorder.work(); recorder.has_running_processes(); recorder.work()) {
        if (std::chrono::steady_clock::now() > deadline) return;
        std::this_thread::sleep_for(2ms);
        for (const pid_t pid : poller_.wait(0ms)) recorder.note_exit(pid);
      }
    });
  }

  // Whatever goes wrong with the recording, the command runs on, at full speed.
  template <class Action>
  void attempt(Action action) {
    try {
      action();
    } catch (const std::exception& error) {
      if (recorder_)
        recorder_->builder().abandon(fmt::format("the recording stopped early: {}", error.what()));
      recorder_.reset();
      result_.recorded_all = false;
      options_.on_failure(error.what());
    }
  }

  template <class Action>
  void with_recorder(Action action) {
    attempt([&] {
      if (recorder_) action(*recorder_);
    });
  }

  const RunOptions& options_;
  Sampling sampling_;
  Injection injection_;
  BlockedSignals signals_;
  Poller poller_;
  std::optional<RunRecorder> recorder_;
  RunResult result_;
};

}  // namespace

RunResult run_command(const RunOptions& options) { return Run(options).run(); }

std::filesystem::path output_path(std::string_view pattern) {
  const process::Rank rank = process::own_rank();
  const std::string path =
      absl::StrReplaceAll(std::string(pattern), {{"%h", host_name()},
                                                 {"%p", std::to_string(getpid())},
                                                 {"%r", std::to_string(rank.number)},
                                                 {"%%", "%"}});
  const std::string marks = absl::StrReplaceAll(std::string(pattern), {{"%%", "-"}});
  const bool is_own = marks.contains("%r") || (marks.contains("%h") && marks.contains("%p"));
  return is_own || rank.world_size < 2 ? std::filesystem::path(path)
                                       : process::own_file(path, rank);
}

std::string default_stem(const std::filesystem::path& program) {
  const process::Rank rank = process::own_rank();
  return program.filename().string() +
         (rank.world_size < 2 ? "" : fmt::format(".rank{}", rank.number));
}

}  // namespace prof::run
