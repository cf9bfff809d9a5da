// Whether requests fit in a block map, and what would make them fit.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "memstats/model/block_map.hpp"

namespace prof::memstats {

struct Request {
  std::uint64_t bytes = 0;
  PoolChoice pool{};
  std::uint64_t capacity_bytes = 0;  // 0: the allocator can reserve no more than it has
};

// Largest request first, each in the tightest free block.
bool would_fit(const BlockMap& map, std::vector<std::uint64_t> requests, const PoolChoice& choice);

// Empty for an action that the map says nothing about.
std::optional<prof_prediction> predict(const BlockMap& map, prof_action action,
                                       const Request& request);

// The bytes of the used blocks that `is_gone`, and whether the request would fit without them and
// with the cache released.
prof_prediction predict_without(const BlockMap& map, const Request& request,
                                const std::function<bool(const Piece&)>& is_gone);

struct Blame {
  enum class Way : std::uint8_t {
    None,     // no used block is in the way
    Join,     // without them, one segment has a free run that is long enough
    Release,  // no segment is large enough; without them, enough of the segments could be released
  };
  Way way = Way::None;
  std::uint64_t bytes = 0;
  std::vector<std::uint32_t> blocks{};  // the indexes of UsedBlocks
};

// The used blocks with the fewest bytes whose absence would let the request fit. A run in one
// segment needs nothing of the allocator, so unless it is known to release segments, that way is
// taken only where there is no such run, or the run costs far more.
Blame cheapest_blame(const BlockMap& map, const Request& request, bool releases_segments = false);

}  // namespace prof::memstats
