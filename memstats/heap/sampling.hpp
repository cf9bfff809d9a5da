// Picks allocations by their bytes, and remembers which blocks were picked.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace prof::heap {

void start_sampling(std::uint64_t mean_bytes);

// For an allocation that reaches the thread's `bytes_to_skip`: how many blocks like it it stands
// for, or 0 if it is not picked after all. A block of `mean_bytes` or more always is.
std::uint64_t weigh_sample(std::uint64_t bytes);

// Returns false if there is no memory for it.
bool remember_sample(std::uint64_t address);
// Returns whether the block was picked.
bool forget_sample(std::uint64_t address);

// Counts the picked blocks by address, so that nearly every free() is done after one load.
using SampleFilter = std::array<std::atomic<std::uint8_t>, 1 << 16>;
extern constinit SampleFilter sample_filter __attribute__((visibility("hidden")));

inline std::atomic<std::uint8_t>& filter_of(std::uint64_t address) {
  return sample_filter[(address >> 4 ^ address >> 20) % sample_filter.size()];
}

}  // namespace prof::heap
