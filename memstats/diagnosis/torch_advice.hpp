// Remedies for a failure of one of PyTorch's allocators, in terms of what its users can change.
#pragma once

#include <prof/memory_report.hpp>

#include "memstats/model/block_map.hpp"

namespace prof::memstats::torch {

// `failure` has its verdict and what is blamed. Each remedy has its advice, whether it fits or not.
std::vector<Remedy> remedies_for(const Trace& trace, const AllocatorInfo& allocator,
                                 const MemoryFailure& failure, const BlockMap& map);

// What to do about `bytes` that growing sites keep.
std::string advice_on_leak(std::uint64_t bytes);

}  // namespace prof::memstats::torch
