#pragma once

#include <sched.h>

#include <atomic>
#include <ctime>

#include "tracer/recorder/guest.hpp"

namespace prof::memstats {

// One atomic operation where a mutex takes two. A forked child can simply unlock it.
class SpinLock {
 public:
  void lock() {
    if (is_held_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      wait();
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  // It ends in sleeping, since the holder may have a lower priority or much to copy.
  [[gnu::noinline]] void wait() {
    constexpr unsigned kSpins = 1000;
    constexpr unsigned kYields = 8;
    constexpr timespec kNap{.tv_sec = 0, .tv_nsec = 50'000};
    for (unsigned tries = 0; is_held_.load(std::memory_order_relaxed) ||
                             is_held_.exchange(true, std::memory_order_acquire);
         ++tries) {
      if (tries < kSpins) continue;
      const recorder::Guest guest;
      tries < kSpins + kYields ? sched_yield() : nanosleep(&kNap, nullptr);
    }
  }

  std::atomic<bool> is_held_ = false;
};

}  // namespace prof::memstats
