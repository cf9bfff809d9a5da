// Records the calling process, with no `prof run`. Link prof::collector.
//
//   prof::Profiler profiler({.output = "run.profdb"});
//   profiler.start();
//   ...
//   prof::Trace trace = profiler.stop();
#pragma once

#include <prof/trace.hpp>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

namespace prof {

// Which steps to record, counting calls of prof::step() from start(). After `skip` steps it goes
// round closed, warm-up and record. Each round is a recording of its own.
struct Schedule {
  std::uint64_t skip = 0;
  std::uint64_t closed = 0;
  std::uint64_t warm_up = 0;  // devices are traced, and nothing is kept
  std::uint64_t record = 1;
  std::uint64_t repeat = 0;  // 0 is for ever
};

struct ProfilerOptions {
  // A .profdb; empty picks a new name in the current folder. After run.profdb, later recordings are
  // run.2.profdb and so on, unless `replace` is set.
  std::filesystem::path output{};
  Level level = Level::Default;
  bool replace = false;

  // What to record. Steps, data loading and metrics always are.
  bool host = true;                              // scopes, ranges, instants and counters
  bool devices = true;                           // runtime calls and their work
  bool memory = true;                            // allocators
  bool details = true;                           // arguments, inputs and stacks
  std::vector<std::filesystem::path> plugins{};  // besides CUDA and OpenCL
  // How long stop() waits for device work. What is not done by then is counted as lost.
  std::chrono::milliseconds device_timeout{500};

  // With this many bytes, the file has only the end of the recording, and each trigger saves the
  // time around it: prof::trigger(), an allocator's failure, or a step that is longer than
  // `slow_step`.
  std::uint64_t keep_last = 0;
  std::chrono::nanoseconds slow_step{};
  std::uint32_t max_windows = 10;

  std::optional<Schedule> schedule{};
  // Gets each recording once it is closed, on a thread of the Profiler's, one at a time. It cannot
  // call the Profiler. stop() waits for it, and throws what it threw.
  std::function<void(const Trace&)> on_result{};

  // The same, but with nothing besides the times of steps and of data loading.
  [[nodiscard]] ProfilerOptions timer_only() const {
    ProfilerOptions options = *this;
    options.host = options.devices = options.memory = options.details = false;
    return options;
  }
};

// One can be active in a process at a time, beside `prof run`. Its collector has a thread of its
// own. Any thread may call. A forked child is not recorded, and there the Profiler is not active.
class Profiler {
 public:
  // Throws if the options make no sense.
  explicit Profiler(ProfilerOptions options = {});
  // Stops, if it is active.
  ~Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  // Loads and readies the device plug-ins now, so that start() need not.
  void prepare();

  // Throws if a Profiler is active or the file cannot be written.
  void start();

  // Returns the latest recording, so a spare call is harmless; with none, the trace is empty.
  // Throws if writing failed along the way; the file then holds what came before.
  Trace stop();

  // Stops, deletes the recording that was under way, and forgets the earlier ones.
  void reset() noexcept;

  // From start() to stop(), wherever its schedule is.
  [[nodiscard]] bool active() const noexcept;

 private:
  class State;

  std::unique_ptr<State> state_;
};

}  // namespace prof
