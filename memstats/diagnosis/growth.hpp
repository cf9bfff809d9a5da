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

// Of one site, or of several whose names differ only in their numbers.
struct Growth {
  Site site;
  std::vector<store::SiteId> sites;
  store::SiteTotal latest;  // when it was last looked at
  // What it held long before, where that is no part of the growth: weights from the same scope.
  store::SiteTotal steady{};
  std::int64_t steady_until_ns = -1;
  std::optional<double> bytes_per_step{};
  double bytes_per_second = 0;

  // Without the steady part.
  [[nodiscard]] SiteUse grown(const store::SiteTotal& held) const {
    return {site, held.live_bytes - std::min(held.live_bytes, steady.live_bytes),
            held.live_blocks - std::min(held.live_blocks, steady.live_blocks)};
  }
  [[nodiscard]] store::SiteTotal held_in(const store::SiteTotals& totals) const;
};

struct History {
  std::int64_t steps = 0;
  std::vector<Growth> growing;
  absl::flat_hash_map<store::SiteId, std::size_t> growth_of;  // an index into `growing`
  // A quarter of the way through the steps, and after the last. Empty with too few steps.
  std::optional<store::SiteTotals> early;
  std::optional<store::SiteTotals> late;
  // At the last position that was looked at, so that a later one takes only the events since.
  store::SiteTotals latest{};
  std::int64_t latest_position = 0;

  void add(Growth growth);
  [[nodiscard]] bool is_grown(const store::MemoryRow& block) const {
    const auto found = growth_of.find(block.origin.site);
    return found != growth_of.end() && block.time > growing[found->second].steady_until_ns;
  }
};

// Looks at a bounded number of instants, from the start of the window to `position`, which is at
// `time`.
History history_until(const Trace& trace, trace::MemoryWindow& window, std::int64_t position,
                      std::int64_t time);

}  // namespace prof::memstats
