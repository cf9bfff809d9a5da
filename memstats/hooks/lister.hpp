#pragma once

#include <prof/memory.h>

#include <atomic>

#include "memstats/hooks/tracker.hpp"

namespace prof::memstats {

// For an allocator that lists its blocks on demand. Each listing is turned into the calls that
// would have led to it, so that all else works as it does with hooks.
class Lister {
 public:
  void set(prof_block_lister lister, void* context);
  // Changes nothing if the owner fails to list. May throw std::bad_alloc.
  void refresh(Tracker& tracker);
  void unlock_in_child() { applying_.unlock(); }

 private:
  std::atomic<prof_block_lister> lister_ = nullptr;
  std::atomic<void*> context_ = nullptr;
  SpinLock applying_;
};

}  // namespace prof::memstats
