#pragma once

#include <prof/trace.hpp>

#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace prof::profiler {

// Hands closed recordings to a callback, in order, on a thread that lasts while any are waiting.
// Its owner calls it from one thread at a time.
class ResultQueue {
 public:
  using Callback = std::function<void(const Trace&)>;

  explicit ResultQueue(Callback callback) : callback_(std::move(callback)) {}

  // Neither waits for the callback.
  void add(std::filesystem::path trace);
  void deliver();
  // Delivers the rest, and returns the first failure since the last call.
  std::exception_ptr finish();

  static bool is_in_callback();

 private:
  void work();

  Callback callback_;
  std::thread thread_;
  std::mutex mutex_;
  std::deque<std::filesystem::path> waiting_;
  bool is_working_ = false;
  std::exception_ptr failure_;
};

}  // namespace prof::profiler
