// What the hooks of libprof-heap share. `prof run --heap` preloads it, in front of whichever
// allocator the program has.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "tracer/preload/preload.hpp"
#include "tracer/recorder/own_stack.hpp"
#include "tracer/wire/stack_calls.hpp"

namespace prof::heap {

// The definitions that ours hide.
struct Next {
  void* (*malloc)(std::size_t);
  void* (*calloc)(std::size_t, std::size_t);
  void* (*realloc)(void*, std::size_t);
  void (*free)(void*);
  void* (*aligned_alloc)(std::size_t, std::size_t);
  void* (*memalign)(std::size_t, std::size_t);
  int (*posix_memalign)(void**, std::size_t, std::size_t);
  void* (*valloc)(std::size_t);
  void* (*pvalloc)(std::size_t);
  void* (*mmap)(void*, std::size_t, int, int, int, off_t);
  void* (*mremap)(void*, std::size_t, std::size_t, int, ...);
  int (*munmap)(void*, std::size_t);
};
extern constinit Next next __attribute__((visibility("hidden")));

enum class Mode : std::uint8_t { Unstarted, Off, All, Sampled };
extern constinit std::atomic<Mode> mode __attribute__((visibility("hidden")));

// Plain data, since free() is still called after thread-local destructors.
struct ThreadState {
  std::uint64_t bytes_to_skip;  // a smaller allocation is not looked at. 0 unless sampling
  std::uint64_t bytes_beyond;   // from there to the next sample
  std::uint64_t random;
  recorder::OwnStack own_stack;
  bool is_inside;  // one hook is calling another, as an allocator's calloc may call malloc
  bool was_called;
};
extern __thread ThreadState this_thread
    __attribute__((tls_model("initial-exec"), visibility("hidden")));

// Fills in `next`. Returns false for a call that comes from doing so.
bool find_next();
Mode start();
// In new.cpp. It takes the loader's lock, so it is done before there is a second thread.
void find_next_operators();

// Libraries allocate in their constructors, which run before ours.
inline Mode current_mode() {
  const Mode now = mode.load(std::memory_order_acquire);
  return now != Mode::Unstarted ? now : start();
}

inline bool is_paused() { return prof_detail_is_on(PROF_DETAIL_MEMORY) == 0; }
inline std::uint64_t number_of(const void* block) {
  return reinterpret_cast<std::uintptr_t>(block);
}

}  // namespace prof::heap
