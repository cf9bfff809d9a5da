// An allocator at one position of its log.
#pragma once

#include <prof/memory_report.hpp>

#include <vector>

#include "collector/trace/memory_scan.hpp"
#include "memstats/model/block_map.hpp"

namespace prof::memstats {

struct Moment {
  std::vector<store::MemoryRow> blocks;  // what the map's indexes refer to
  BlockMap map;
};

Moment moment_at(store::MemoryReader& log, std::int64_t position);

// The event that led to the position. All zero for the first.
store::MemoryRow event_before(store::MemoryReader& log, std::int64_t position);

// Those that hold anything, largest first.
std::vector<std::pair<store::SiteId, store::SiteTotal>> holders(const store::SiteTotals& sites);
// The same at the position of a peak, with the tags that came just after it and before `last`.
std::vector<std::pair<store::SiteId, store::SiteTotal>> holders_at_peak(store::MemoryReader& log,
                                                                        std::int64_t position,
                                                                        std::int64_t last);
// The larger, and then by name, so that a copy of a trace gives the same report.
bool is_listed_before(const SiteUse& a, const SiteUse& b);

// With # for each number in its scopes.
Site without_numbers(Site site);

// Reads sites, and each node of their tree only once.
class SiteNames {
 public:
  explicit SiteNames(store::StoreReader& reader) : reader_(reader) {}

  store::SiteNode node(store::SiteId site) {
    return nodes_.get(site, [&] { return store::read_site_node(reader_, site); });
  }
  Site site(store::SiteId site);
  SiteUse use(store::SiteId id, const store::SiteTotal& total) {
    return {.site = site(id), .bytes = total.live_bytes, .count = total.live_blocks};
  }

 private:
  store::StoreReader& reader_;
  store::Memo<store::SiteId, store::SiteNode> nodes_;
};

// Names the first `count` of sites that come largest first, and any as large as the last of those,
// since names decide their order.
class LargestNamed {
 public:
  LargestNamed(SiteNames& names, std::size_t count) : names_(names), left_(count) {}

  SiteUse use(store::SiteId id, const store::SiteTotal& total) {
    if (left_ == 0 && total.live_bytes != last_bytes_)
      return {{}, total.live_bytes, total.live_blocks};
    left_ -= std::min<std::size_t>(left_, 1);
    last_bytes_ = total.live_bytes;
    return names_.use(id, total);
  }

 private:
  SiteNames& names_;
  std::size_t left_;
  std::uint64_t last_bytes_ = 0;
};

}  // namespace prof::memstats
