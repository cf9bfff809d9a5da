#include "memstats/diagnosis/blame.hpp"

namespace prof::memstats {

Culprits::Culprits(const MemoryFailure& failure, SiteNames& names) : names_(names) {
  if (failure.verdict == Verdict::Fragmentation) {
    for (const Blamed& blamed : failure.blamed)
      addresses_.insert(blamed.addresses.begin(), blamed.addresses.end());
    return;
  }
  std::size_t count = failure.verdict == Verdict::Leak ? failure.blamed.size() : 0;
  for (std::uint64_t room = failure.free_bytes;
       room < failure.requested_bytes && count < failure.blamed.size(); ++count) {
    room = end_of(room, failure.blamed[count].bytes);
  }
  sites_ = std::span(failure.blamed).first(count);
}

std::int64_t Culprits::blamed_after(const Site& site) const {
  for (const Blamed& blamed : sites_) {
    if (site.tag == blamed.site.tag && site.stack == blamed.site.stack &&
        (site.path == blamed.site.path || without_numbers(site) == blamed.site)) {
      return blamed.after_ns;
    }
  }
  return INT64_MAX;
}

bool Culprits::has(const store::MemoryRow& block) {
  if (sites_.empty()) return addresses_.contains(block.address);
  const auto [after, is_new] = known_.try_emplace(block.origin.site);
  if (is_new) after->second = blamed_after(names_.site(block.origin.site));
  return block.time > after->second;
}

}  // namespace prof::memstats
