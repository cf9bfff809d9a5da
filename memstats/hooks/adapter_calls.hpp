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

// What was there before the hooks were. A recording gets it in one listing, with the third call.
PROF_MEMORY_API void prof_allocator_adopt_segment(prof_allocator* allocator, uint64_t base,
                                                  uint64_t bytes, const prof_pool& pool);
PROF_MEMORY_API void prof_allocator_adopt_block(prof_allocator* allocator, uint64_t address,
                                                uint64_t bytes, const prof_block_details& details);
PROF_MEMORY_API void prof_allocator_list_adopted(prof_allocator* allocator);

// A segment's size from now on, or 0, where runs of pages join or part under their blocks.
PROF_MEMORY_API void prof_allocator_regroup(prof_allocator* allocator, uint64_t base,
                                            uint64_t bytes, const prof_pool& pool);
// 0 is unknown.
PROF_MEMORY_API void prof_allocator_set_capacity(prof_allocator* allocator, uint64_t bytes);
// As prof_allocator_out_of_memory_in(), but with no recording it saves no snapshot.
PROF_MEMORY_API void prof_allocator_record_failure(prof_allocator* allocator, uint64_t bytes,
                                                   const prof_pool& pool);
}
