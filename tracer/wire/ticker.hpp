#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "tracer/wire/quiet_thread.hpp"

namespace prof::wire {

// Calls a function now and then on a thread of its own, until it is destroyed.
class Ticker {
 public:
  // `tick` returns the time until the next. `last` is called on that thread too, before it ends.
  template <class Tick>
  Ticker(const char* name, std::chrono::nanoseconds first, Tick tick, void (*last)() = nullptr)
      : thread_(start_quiet_thread(name, [this, period = first, tick, last]() mutable {
          while (rest(period)) period = tick();
          if (last != nullptr) last();
        })) {}

  ~Ticker() {
    {
      const std::scoped_lock lock(mutex_);
      is_stopping_ = true;
    }
    wake_.notify_one();
    thread_.join();
  }
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;

 private:
  bool rest(std::chrono::nanoseconds period) {
    std::unique_lock lock(mutex_);
    return !wake_.wait_for(lock, period, [this] { return is_stopping_; });
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace prof::wire
