#pragma once

#include <prof/profiler.hpp>

#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>

#include "collector/drain/recording.hpp"

namespace prof::profiler {

struct SessionPlan {
  // As for store::NewTrace.
  std::filesystem::path path;
  bool pick_name = false;
  bool replace = false;
  int number = 2;

  drain::KeepLast keep_last{};
  // How many steps came before it that the trace's numbers are to count.
  std::uint64_t earlier_steps = 0;
};

// One recording, as a reader of this process's pool. All of its work is on its own thread.
class Session {
 public:
  // Returns once it is attached, with nothing switched on, or throws.
  explicit Session(const SessionPlan& plan);
  // Call finish() first.
  ~Session() = default;
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] bool process_has_stepped() const { return has_stepped_; }

  // `unfinished` device work is counted as lost. Throws what went wrong on the thread.
  void finish(std::uint64_t unfinished);

 private:
  void record(const SessionPlan& plan, std::promise<void>& started);
  void drain_until_stopped(drain::Recording& recording, Process& process);

  std::filesystem::path path_;  // set once the recording has started
  bool has_stepped_ = false;
  std::exception_ptr failure_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::optional<std::uint64_t> unfinished_at_stop_;
  std::thread thread_;
};

// With nothing in it but this warning, and no file that stays.
Trace empty_trace(std::string_view warning);

}  // namespace prof::profiler
