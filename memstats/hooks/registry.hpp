// The allocators and places of the process.
#pragma once

#include "memstats/hooks/allocator.hpp"

namespace prof::memstats {

// Null if there is no memory.
prof_allocator* open_allocator(const char* name, const prof_allocator_options& options);
void close_allocator(prof_allocator& allocator);

// Null if it has never had an allocator.
PlaceTotals* find_place(const char* name);
prof_memory_stats stats_of(const PlaceTotals& place);

}  // namespace prof::memstats
