// Which sites keep growing.
#pragma once

#include <optional>
#include <span>

#include "memstats/diagnosis/moment.hpp"

namespace prof::memstats {

// `levels` are a site's bytes at the rising `times`. If it keeps growing, returns the index that
// the growth starts from.
std::optional<std::size_t> start_of_growth(std::span<const std::uint64_t> levels,
                                           std::span<const std::int64_t> times,
                                           std::size_t min_rises);

struct Growth {
  store::SiteTotal latest;  // when it was last looked at
  std::optional<double> bytes_per_step;
  double bytes_per_second = 0;
};

struct History {
  std::int64_t steps = 0;
  absl::flat_hash_map<store::SiteId, Growth> growing;
  // At the ends of the second step and the last. Both are empty with too few steps.
  std::optional<store::SiteTotals> early;
  std::optional<store::SiteTotals> late;
};

// Looks at a bounded number of instants, from the start of the window to `position`, which is at
// `time`.
History history_until(const Trace& trace, trace::MemoryWindow& window, std::int64_t position,
                      std::int64_t time);

}  // namespace prof::memstats
