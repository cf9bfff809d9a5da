// Records a block around the call that makes or frees it, for malloc and for new alike.
#pragma once

#include "memstats/heap/interposer.hpp"
#include "memstats/heap/sampling.hpp"

namespace prof::heap {

// A null block of some bytes is a request that failed.
void record_allocation(const void* block, std::uint64_t bytes, const unwind::Registers& from);
void release_recorded(void* block, const void* caller);

template <class Allocate>
[[gnu::noinline]] void* allocate_recorded(std::uint64_t bytes, std::uint64_t pc, std::uint64_t sp,
                                          std::uint64_t fp, Allocate allocate) {
  this_thread.was_called = true;
  const Mode now = current_mode();
  if (now == Mode::Unstarted) return nullptr;
  if (now == Mode::Off || this_thread.is_inside) return allocate();
  this_thread.is_inside = true;
  void* const block = allocate();
  record_allocation(block, bytes, {.pc = pc, .sp = sp, .fp = fp});
  this_thread.is_inside = false;
  return block;
}

// Inlined into each hook, so that the stack starts at its caller.
template <class Allocate>
[[gnu::always_inline]] inline void* allocate(std::uint64_t bytes, Allocate from_next) {
  if (bytes < this_thread.bytes_to_skip) [[likely]] {
    this_thread.bytes_to_skip -= bytes;
    return from_next();
  }
  const unwind::Registers from = wire::caller();
  return allocate_recorded(bytes, from.pc, from.sp, from.fp, from_next);
}

// Whether sampling has certainly passed over the block.
inline bool was_skipped(const void* block) {
  return mode.load(std::memory_order_relaxed) == Mode::Sampled &&
         filter_of(number_of(block)).load(std::memory_order_relaxed) == 0;
}

[[gnu::always_inline]] inline void release(void* block) {
  was_skipped(block) ? next.free(block) : release_recorded(block, __builtin_return_address(0));
}

}  // namespace prof::heap
