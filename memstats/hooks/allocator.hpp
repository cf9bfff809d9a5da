#pragma once

#include <prof/memory.h>

#include "memstats/hooks/lister.hpp"
#include "memstats/hooks/owner.hpp"
#include "memstats/hooks/tracker.hpp"

// Its memory is used again but never unmapped, since threads may still call as the process exits.
struct prof_allocator {  // NOLINT(readability-identifier-naming)
  prof::memstats::Tracker tracker;
  prof::memstats::Lister lister;
  prof::memstats::Owner owner;

  prof_allocator* next = nullptr;       // of all that there have been
  prof_allocator* next_idle = nullptr;  // of those that wait to be used again
  bool is_open = false;
  bool wants_stacks = false;
  bool has_python_stacks = false;
  prof::memstats::SpinLock lifetime;  // held while it opens, closes or is listed from outside
};
