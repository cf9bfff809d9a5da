// Finds the line that puts one rank's collectives onto another's.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <span>
#include <vector>

#include "collector/merge/collectives.hpp"
#include "collector/store/clock_map.hpp"

namespace prof::merge {

struct ClockFit {
  store::ClockMap clock{};
  std::int64_t matches = 0;
  std::int64_t spread_ns = 0;  // how far apart the two ends of a match typically remain
};

// The collectives of a rank that has its place on the timeline.
class Guide {
 public:
  Guide(std::vector<Collective> collectives, const store::ClockMap& clock);

  // `prior` is what the hosts' clocks say, and stays unless the collectives tell better. Either
  // rank may lack any of the other's. Empty if what they have in common could be chance.
  [[nodiscard]] std::optional<ClockFit> fit(std::span<const Collective> collectives,
                                            const store::ClockMap& prior) const;

  // In order of end.
  [[nodiscard]] std::span<const Collective> all() const { return all_; }
  [[nodiscard]] std::span<const Collective> of_sort(std::uint64_t sort) const;

 private:
  std::vector<Collective> all_;
  absl::flat_hash_map<std::uint64_t, std::vector<Collective>> by_sort_;
};

}  // namespace prof::merge
