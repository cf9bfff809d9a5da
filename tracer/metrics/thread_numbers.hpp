// Small numbers for the threads that are alive. One that has exited leaves its own to the next.
#pragma once

#include <cstdint>

namespace prof::metrics {

constexpr std::uint32_t kNoNumber = UINT32_MAX;
extern __thread std::uint32_t thread_number __attribute__((tls_model("initial-exec")));

// Gives the calling thread one if it has none. The caller holds the Lock.
std::uint32_t number_this_thread();

// Of all that changes seldom: the lists of metrics, cells, shards and threads. A thread that holds
// it and comes back through the program's malloc gets a Lock that is false.
class Lock {
 public:
  Lock();
  ~Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

  explicit operator bool() const { return is_first_; }

 private:
  bool is_first_;
};

}  // namespace prof::metrics
