#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <csignal>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "collector/base/poller.hpp"
#include "collector/run/signal_witness.hpp"

namespace prof::run {

// Blocks every signal, so that they can be read in the loop and passed on.
class BlockedSignals {
 public:
  BlockedSignals();
  // Discards those that are pending.
  ~BlockedSignals();
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;

  [[nodiscard]] const Descriptor& descriptor() const { return descriptor_; }
  // Puts things back as prof found them.
  void restore() const;

 private:
  sigset_t mask_before_{};
  struct sigaction on_child_before_{};
  Descriptor descriptor_;
};

// The command, running with prof's terminal, descriptors and process group.
class Child {
 public:
  struct Hooks {
    // A child has exited and is not reaped yet, so /proc still has it.
    std::function<void(pid_t, int wait_status, const rusage&)> on_exit;
    std::function<void()> before_stop;
  };

  // `variables` are added to its environment. Throws RunError if it cannot be started.
  Child(const std::vector<std::string>& command,
        const std::vector<std::pair<std::string, std::string>>& variables,
        const BlockedSignals& signals);

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] pid_t witness_pid() const { return witness_.pid(); }
  // Its status as a shell gives it, once it has exited.
  [[nodiscard]] std::optional<int> exit_status() const { return exit_status_; }

  [[nodiscard]] bool died_of_ctrl_c() const { return was_interrupted_ && died_of_interrupt_; }

  // Passes on signals, reaps children and orphans, and stops when job control stops the command.
  void handle_signals(const Hooks& hooks);

 private:
  void pass_on(int signal);
  void reap(const Hooks& hooks);
  void stop_too(int signal, const Hooks& hooks);

  const BlockedSignals& signals_;
  SignalWitness witness_;  // first, so that it gets every signal to the group that the program gets
  pid_t pid_;
  std::optional<int> exit_status_;
  bool was_asked_to_stop_ = false;
  bool was_interrupted_ = false;
  bool died_of_interrupt_ = false;
};

}  // namespace prof::run
