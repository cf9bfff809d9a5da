#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "memstats/hooks/spin_lock.hpp"

namespace prof::memstats {

// While one thread at a time uses an allocator, it needs no lock and no atomic operation, each of
// which costs most of a clock read. The thread that comes next pays for both: membarrier() shows it
// whether the first is inside. After a few such turns the allocator is shared for good.
class SoleUser {
 public:
  using Turn = std::atomic<bool>;

  // Call it once, best while the process has one thread. Where it fails, all is shared.
  static void prepare();

  // The calling thread is alone until it calls leave(). Null if the allocator is shared.
  [[gnu::always_inline]] Turn* enter() {
    for (;;) {
      const std::uintptr_t user = user_.load(std::memory_order_acquire);
      if (user / kTurns == this_thread()) [[likely]] {
        Turn& turn = is_inside_[user % kTurns];
        turn.store(true, std::memory_order_relaxed);
        std::atomic_signal_fence(std::memory_order_seq_cst);
        if (user_.load(std::memory_order_relaxed) == user) [[likely]]
          return &turn;
        leave(turn);
      }
      if (user == kShared) return nullptr;
      take_over();
    }
  }
  static void leave(Turn& turn) { turn.store(false, std::memory_order_release); }

  // For a new allocator, or a forked child: no thread is using it.
  void reset();

 private:
  // Each turn has its own flag, since a thread may set one just after it has lost its turn.
  static constexpr std::uintptr_t kTurns = 8;
  static constexpr std::uintptr_t kNobody = 0;
  static constexpr std::uintptr_t kShared = 1;

  static std::uintptr_t this_thread() {
    return reinterpret_cast<std::uintptr_t>(__builtin_thread_pointer()) / kTurns;
  }
  void take_over();

  std::atomic<std::uintptr_t> user_ = kNobody;  // a thread, above the number of its turn
  std::array<Turn, kTurns> is_inside_{};
  SpinLock taking_over_;
};

}  // namespace prof::memstats
