// What prof's own adapters ask of libprof-memstats, besides <prof/memory.h>.
#pragma once

#include <prof/memory.h>

namespace prof::memstats {

struct Adaptation {
  // Each block gets the Python stack that its thread sent last.
  bool has_python_stacks = false;
  // It was in use before the hooks were, so a free of an unknown block is no fault. A forked child
  // starts in the same way, since each worker would otherwise list all of its parent's blocks.
  bool joins_late = false;
};

}  // namespace prof::memstats

extern "C" {
// Before its first hook.
PROF_MEMORY_API void prof_allocator_adapt(prof_allocator* allocator,
                                          prof::memstats::Adaptation adaptation);
}
