#pragma once

#include <prof/plugin.h>

#include <atomic>
#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "tracer/opencl/api.hpp"

namespace prof::opencl {

// A command that has been enqueued. The log owns a reference to its event.
struct Command {
  prof_activity activity;  // but for the device's times
  cl_event event;
  bool is_in_order;
  // CLOCK_MONOTONIC around the call, in which the device stamped it as queued.
  std::uint64_t called_ns;
  std::uint64_t returned_ns;
};

// Holds commands until they complete, and then submits them. It never calls OpenCL with a lock
// that add() needs, since a driver's thread may enqueue from a callback.
class CommandLog {
 public:
  explicit CommandLog(const prof_host& host) : host_(host) {}

  void add(const Command& command);
  // Does nothing if another thread is at it for longer than `patience`.
  void submit_completed(std::chrono::milliseconds patience = {});
  // What a program has waited for is submitted before it goes on, so that a kill cannot lose it.
  // The wait has a limit, since the other thread may need something that the caller holds.
  void submit_waited_for() { submit_completed(std::chrono::milliseconds(20)); }
  // Returns how many of the commands up to that correlation id have still not completed.
  std::uint64_t wait_for(std::uint64_t last, std::chrono::nanoseconds timeout);
  // Counts those that have not completed as lost, and takes no more until open().
  void close();
  void open();

 private:
  // How far CLOCK_MONOTONIC is ahead of a device's clock.
  struct Offset {
    std::optional<std::int64_t> ns;
    std::int64_t at_least = INT64_MIN;
    std::int64_t at_most = INT64_MAX;
    std::uint64_t earliest_ns = UINT64_MAX;  // of the commands that gave those bounds
    std::uint64_t changed_at_ns = 0;
  };

  // Empty if another thread is collecting for longer than `patience`.
  using Turn = std::unique_ptr<std::atomic_flag, void (*)(std::atomic_flag*)>;
  Turn take_turn(std::chrono::nanoseconds patience = std::chrono::hours(1));
  void collect();
  // Returns false if the command is still to complete.
  bool take_if_done(Command& command);
  void sync_clocks();

  const prof_host& host_;
  std::mutex mutex_;
  std::vector<Command> added_;
  bool is_closed_ = false;

  std::atomic_flag is_collecting_;
  std::vector<Command> taken_;
  std::vector<cl_event> given_up_;
  std::map<std::uint32_t, std::deque<Command>> waiting_;  // by queue
  std::map<std::uint32_t, Offset> offsets_;               // by device
  std::vector<prof_activity> completed_;
};

}  // namespace prof::opencl
