#include "memstats/diagnosis/page_map.hpp"

#include <algorithm>

namespace prof::memstats {

PageMap::Pages PageMap::own_pages(std::uint64_t address, std::uint64_t bytes, bool is_taken) {
  const auto is_shared = [&](std::uint64_t page) {
    if (is_taken) return edges_[page]++ > 0;
    return --edges_[page] > 0 || edges_.erase(page) == 0;
  };
  const std::uint64_t first = address / page_bytes_;
  const std::uint64_t last = (address + bytes - 1) / page_bytes_;
  if (first == last) return {first, is_shared(first) ? first : first + 1};
  return {is_shared(first) ? first + 1 : first, is_shared(last) ? last : last + 1};
}

std::uint64_t PageMap::take(std::uint64_t address, std::uint64_t bytes) {
  const auto [first, last] = own_pages(address, bytes, true);
  if (first == last) return 0;
  std::uint64_t missing = last - first;
  auto run = idle_.upper_bound(first);
  if (run != idle_.begin() && std::prev(run)->second > first) --run;
  while (run != idle_.end() && run->first < last) {
    const auto [from, to] = *run;
    missing -= std::min(to, last) - std::max(from, first);
    idle_.erase(run);
    if (from < first) idle_[from] = first;
    if (to > last) idle_[last] = to;
    run = idle_.lower_bound(to);
  }
  return missing * page_bytes_;
}

void PageMap::give_back(std::uint64_t address, std::uint64_t bytes) {
  const auto [first, last] = own_pages(address, bytes, false);
  if (first < last) idle_[first] = last;
}

std::uint64_t PageMap::unmap_idle() {
  std::uint64_t pages = 0;
  for (const auto& [first, last] : idle_) pages += last - first;
  idle_.clear();
  return pages * page_bytes_;
}

}  // namespace prof::memstats
