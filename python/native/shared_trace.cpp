#include "python/native/shared_trace.hpp"

#include <pthread.h>

namespace prof::python {
namespace {

using namespace std::chrono_literals;

// Of this process's ancestors.
constinit unsigned forks = 0;

[[gnu::constructor]] void count_forks() {
  pthread_atfork(nullptr, nullptr, [] { ++forks; });
}

}  // namespace

bool TraceLock::try_lock(std::chrono::milliseconds patience) {
  if (holder_.load(std::memory_order_relaxed) == std::this_thread::get_id()) return false;
  if (patience == 0ms ? !mutex_.try_lock() : !mutex_.try_lock_for(patience)) return false;
  holder_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  forks_when_taken_.store(forks, std::memory_order_relaxed);
  return true;
}

void TraceLock::lock() {
  if (try_lock(0ms)) return;
  if (holder_ == std::this_thread::get_id())
    throw Error("the trace is in use by the code that this signal handler interrupted");
  const WithoutGil released;
  while (!try_lock(50ms)) {
    if (forks_when_taken_ != forks)
      throw Error("another thread was using the trace when this process was forked; load it again");
    check_signals();
  }
}

void TraceLock::unlock() {
  if (has_discarded_.load(std::memory_order_relaxed)) {
    const std::scoped_lock lock(discarded_mutex_);
    has_discarded_ = false;
    discarded_.clear();
  }
  holder_.store({}, std::memory_order_relaxed);
  mutex_.unlock();
}

void TraceLock::discard(std::shared_ptr<void> user) {
  if (try_lock(0ms)) {
    user.reset();
    unlock();
    return;
  }
  const std::scoped_lock lock(discarded_mutex_);
  discarded_.push_back(std::move(user));
  has_discarded_ = true;
}

}  // namespace prof::python
