#pragma once

#include <prof/prof.hpp>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace sample {

class ThreadPool {
 public:
  explicit ThreadPool(int threads);

  void submit(std::function<void()> work);

 private:
  struct Task {
    std::function<void()> work;
    prof::Range queued;  // begins on the thread that submits, and ends on the worker
  };

  void serve(const std::stop_token& stop, int index);

  std::mutex mutex_;
  std::condition_variable_any has_work_;
  std::deque<Task> queue_;
  std::vector<std::jthread> workers_;
};

}  // namespace sample
