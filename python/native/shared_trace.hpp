#pragma once

#include <prof/trace.hpp>

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "python/native/interpreter.hpp"

namespace prof::python {

// Makes threads take turns at a trace's connection. It never waits with the GIL.
class TraceLock {
 public:
  TraceLock() = default;
  TraceLock(const TraceLock&) = delete;
  TraceLock& operator=(const TraceLock&) = delete;

  // Throws where waiting could not end, and at Ctrl-C.
  void lock();
  void unlock();

  // Destroys something that uses the connection: now, or else when the holder is done. A finalizer
  // can run anywhere, so it must not wait.
  void discard(std::shared_ptr<void> user);

 private:
  bool try_lock(std::chrono::milliseconds patience);

  std::timed_mutex mutex_;
  std::atomic<std::thread::id> holder_;
  std::atomic<unsigned> forks_when_taken_ = 0;
  std::atomic<bool> has_discarded_ = false;
  std::mutex discarded_mutex_;
  std::vector<std::shared_ptr<void>> discarded_;
};

// A Trace that any thread may use. Its windows, queries and nodes share its lock.
struct SharedTrace {
  Trace trace;
  std::shared_ptr<TraceLock> lock = std::make_shared<TraceLock>();

  // For work that may be long.
  template <class Work>
  auto without_gil(Work work) const {
    const WithoutGil released;
    const std::scoped_lock turn(*lock);
    return work();
  }

  // Keeps something that may be destroyed only under the lock.
  template <class User>
  [[nodiscard]] std::shared_ptr<User> guard(std::shared_ptr<User> user) const {
    User* pointer = user.get();
    return {pointer, [turns = lock, user = std::move(user)](User*) mutable {
              turns->discard(std::move(user));
            }};
  }
};

}  // namespace prof::python
