#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace prof::memstats {

struct CoverItem {
  std::uint64_t size = 0;
  std::uint64_t cost = 0;
};

// The indexes of the items whose sizes add up to `needed` or more at the least cost. None if all
// of them do not. This is a knapsack, so on a hard case it is the best of a million tries.
std::vector<std::size_t> cheapest_cover(std::span<const CoverItem> items, std::uint64_t needed);

}  // namespace prof::memstats
