// From the sites that a verdict blames to their blocks.
#include <absl/container/flat_hash_set.h>
#include <prof/memory_report.hpp>

#include "memstats/diagnosis/moment.hpp"

namespace prof {
namespace {

std::span<const Blamed> culprits_of(const MemoryFailure& failure) {
  if (failure.verdict != Verdict::Capacity) return failure.blamed;
  std::size_t count = 0;
  for (std::uint64_t room = failure.free_bytes;
       room < failure.requested_bytes && count < failure.blamed.size(); ++count) {
    room = memstats::end_of(room, failure.blamed[count].bytes);
  }
  return std::span(failure.blamed).first(count);
}

}  // namespace

std::vector<bool> memory_blame(const MemoryFailure& failure, const MemoryBlocks& blocks) {
  absl::flat_hash_set<std::uint64_t> addresses;
  std::vector<std::int64_t> blamed_after(blocks.sites.size(), INT64_MAX);
  for (const Blamed& blamed : culprits_of(failure)) {
    addresses.insert(blamed.addresses.begin(), blamed.addresses.end());
    if (failure.verdict == Verdict::Fragmentation) continue;
    for (std::size_t index = 0; index < blocks.sites.size(); ++index) {
      const Site& site = blocks.sites[index];
      if (site.tag == blamed.site.tag && site.stack == blamed.site.stack &&
          (site.path == blamed.site.path || memstats::without_numbers(site) == blamed.site)) {
        blamed_after[index] = blamed.after_ns;
      }
    }
  }
  std::vector<bool> is_blamed;
  is_blamed.reserve(blocks.blocks.size());
  for (const TracedBlock& block : blocks.blocks) {
    is_blamed.push_back(!block.is_free && (addresses.contains(block.address) ||
                                           block.alloc_ns > blamed_after[block.site]));
  }
  return is_blamed;
}

}  // namespace prof
