#include "collector/run/child.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <cstdlib>

#include "collector/run/run.hpp"

namespace prof::run {
namespace {

bool is_job_control_stop(int signal) {
  return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

bool is_pending(int signal) {
  sigset_t pending;
  return sigpending(&pending) == 0 && sigismember(&pending, signal) == 1;
}

std::optional<signalfd_siginfo> next_signal(const Descriptor& descriptor) {
  signalfd_siginfo info{};
  return read(descriptor.get(), &info, sizeof info) == sizeof info ? std::optional(info)
                                                                   : std::nullopt;
}

pid_t spawn(const std::vector<std::string>& command,
            const std::vector<std::pair<std::string, std::string>>& variables,
            const BlockedSignals& signals) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& argument : command)
    arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);

  // Orphans become our children rather than init's, so they stay part of the run.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw_system_error("cannot start the command");
  const Descriptor errors(ends[0]);
  Descriptor report(ends[1]);
  const pid_t pid = fork();
  if (pid < 0) throw_system_error("cannot start the command");
  if (pid == 0) {
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    signals.restore();
    execvp(arguments[0], arguments.data());
    const int error = errno;
    write_all(report.get(), {reinterpret_cast<const char*>(&error), sizeof error});
    _exit(RunError::kNotFound);
  }
  report = {};
  int error = 0;
  if (TEMP_FAILURE_RETRY(read(errors.get(), &error, sizeof error)) != sizeof error) return pid;
  waitpid(pid, nullptr, 0);
  throw RunError(fmt::format("cannot run {}: {}", command.front(), describe_errno(error)),
                 error == ENOENT ? RunError::kNotFound : RunError::kCannotExecute);
}

}  // namespace

BlockedSignals::BlockedSignals() {
  sigset_t all;
  sigfillset(&all);
  descriptor_ = Descriptor(signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!descriptor_) throw_system_error("cannot wait for signals");
  sigprocmask(SIG_BLOCK, &all, &mask_before_);
  // With SIGCHLD ignored, the command's exit status would be lost.
  const struct sigaction by_default{};
  sigaction(SIGCHLD, &by_default, &on_child_before_);
}

BlockedSignals::~BlockedSignals() {
  while (next_signal(descriptor_)) {
  }
  restore();
}

void BlockedSignals::restore() const {
  sigaction(SIGCHLD, &on_child_before_, nullptr);
  sigprocmask(SIG_SETMASK, &mask_before_, nullptr);
}

Child::Child(const std::vector<std::string>& command,
             const std::vector<std::pair<std::string, std::string>>& variables,
             const BlockedSignals& signals)
    : signals_(signals), pid_(spawn(command, variables, signals)) {}

void Child::handle_signals(const Hooks& hooks) {
  while (const std::optional<signalfd_siginfo> info = next_signal(signals_.descriptor())) {
    const auto signal = static_cast<int>(info->ssi_signo);
    was_interrupted_ |= signal == SIGINT && info->ssi_code == SI_KERNEL;
    // SIGPIPE and SIGXFSZ from our own writes come under our own pid.
    const bool is_our_own = static_cast<pid_t>(info->ssi_pid) == getpid();
    if (signal == SIGCHLD) {
      reap(hooks);
    } else if (!is_our_own && !exit_status_) {
      pass_on(signal);
    }
  }
  siginfo_t stop{};
  if (!exit_status_ && waitid(P_PID, static_cast<id_t>(pid_), &stop, WSTOPPED | WNOHANG) == 0 &&
      stop.si_pid != 0) {
    stop_too(stop.si_status, hooks);
  }
}

void Child::pass_on(int signal) {
  if (is_job_control_stop(signal) || signal == SIGCONT) was_asked_to_stop_ = signal != SIGCONT;
  const bool went_to_group = witness_.also_got(signal);
  // A stop and a continue cancel each other while pending, in the witness too.
  if (is_job_control_stop(signal) ? is_pending(SIGCONT) : signal == SIGCONT && is_pending(SIGTSTP))
    return;
  const pid_t group = getpgid(pid_);
  if (!went_to_group) {
    kill(pid_, signal);
  } else if (group != getpgrp()) {
    // It made a group of its own, as `timeout` does. Run by a shell, it would have led this one.
    kill(group == pid_ ? -pid_ : pid_, signal);
  }
}

void Child::reap(const Hooks& hooks) {
  for (;;) {
    siginfo_t info{};
    rusage usage{};
    // The system call, unlike its wrapper, gives the resource usage.
    if (syscall(SYS_waitid, P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT, &usage) != 0 ||
        info.si_pid == 0)
      break;
    const pid_t pid = info.si_pid;
    const bool exited = info.si_code == CLD_EXITED;
    if (pid == witness_.pid()) {
      witness_.note_reaped();
    } else {
      hooks.on_exit(pid, exited ? W_EXITCODE(info.si_status, 0) : W_EXITCODE(0, info.si_status),
                    usage);
    }
    waitpid(pid, nullptr, 0);
    if (pid != pid_) continue;
    exit_status_ = exited ? info.si_status : 128 + info.si_status;
    died_of_interrupt_ = !exited && info.si_status == SIGINT;
  }
}

// The shell waits for prof, so prof has to stop with its job. Not when somebody stops the command
// alone, though, since they will continue only the command.
void Child::stop_too(int signal, const Hooks& hooks) {
  const Descriptor terminal(open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const bool holds_terminal = terminal && tcgetpgrp(terminal.get()) == getpgrp();
  if (!was_asked_to_stop_ && !(holds_terminal && is_job_control_stop(signal))) return;

  // Raised first and taken last, so that a SIGCONT in between cancels it.
  raise(SIGTSTP);
  hooks.before_stop();
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTSTP);
  siginfo_t change{};
  waitid(P_PID, static_cast<id_t>(pid_), &change, WCONTINUED | WEXITED | WNOHANG | WNOWAIT);
  if (change.si_pid != 0) return;  // The signal is read, as our own, with the next ones.
  sigprocmask(SIG_UNBLOCK, &stop, nullptr);
  sigprocmask(SIG_BLOCK, &stop, nullptr);
}

}  // namespace prof::run
