#pragma once

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

#include "tracer/recorder/guest.hpp"

// NOLINTNEXTLINE(*-reserved-identifier, *-identifier-naming): glibc's name for it.
extern "C" void* __libc_stack_end;

namespace prof::recorder {

constexpr std::uint64_t kSmallestPageBytes = 4096;
constexpr std::uint64_t page_of(std::uint64_t address) {
  return address / kSmallestPageBytes * kSmallestPageBytes;
}

// The kernel reads the set of signals before it finds that it is asked for nothing valid.
inline bool is_readable(std::uint64_t address) {
  constexpr long kSetBytes = 8;
  const Guest guest;
  return page_of(address) != 0 &&
         syscall(SYS_rt_sigprocmask, -1L, page_of(address), nullptr, kSetBytes) != 0 &&
         errno == EINVAL;
}

// The part that a thread has been seen to use of the stack that it started on. Unlike a fiber's,
// that is there for as long as the thread. It starts as zeros.
class OwnStack {
 public:
  [[nodiscard]] bool holds(std::uint64_t address) const { return address - start_ < bytes_; }

  // Takes in the calling thread's stack pointer, if no guard page lies between. Returns holds().
  [[gnu::noinline]] bool extend_to(std::uint64_t sp) {
    // The kernel leaves twice this free below the first thread's stack.
    constexpr std::uint64_t kLargestGap = 64 << 20;
    if (start_ == 0) {
      // glibc keeps its record of any other thread at the top of its stack.
      const std::uint64_t top = gettid() == getpid()
                                    ? reinterpret_cast<std::uintptr_t>(__libc_stack_end)
                                    : pthread_self();
      start_ = page_of(top) + kSmallestPageBytes;
    }
    while (!is_whole_ && start_ - sp - 1 < kLargestGap) {
      is_whole_ = !is_readable(start_ - kSmallestPageBytes);
      if (is_whole_) break;
      start_ -= kSmallestPageBytes;
      bytes_ += kSmallestPageBytes;
    }
    return holds(sp);
  }

 private:
  std::uint64_t start_;
  std::uint64_t bytes_;
  bool is_whole_;
};

}  // namespace prof::recorder
