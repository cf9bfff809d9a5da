#pragma once

#include <pthread.h>

#include <mutex>
#include <new>

namespace prof::devices {

// One for each `Tag`, which a forked child finds unlocked. Taking it before a fork could deadlock
// with a vendor's own handlers.
template <class Tag>
std::mutex& fork_safe_mutex() {
  static std::mutex mutex;
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { new (&mutex) std::mutex; });
  return mutex;
}

}  // namespace prof::devices
