#pragma once

#include "memstats/hooks/allocator.hpp"

namespace prof::memstats {

// For a failure that no recording has: saves the blocks to a new private file, and says so on
// standard error. Whatever goes wrong, the failure itself is still told.
void save_oom_snapshot(prof_allocator& allocator, std::uint64_t bytes,
                       const prof_pool& pool) noexcept;

}  // namespace prof::memstats
