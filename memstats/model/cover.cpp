#include "memstats/model/cover.hpp"

#include <algorithm>
#include <numeric>

namespace prof::memstats {
namespace {

__extension__ using Wide = unsigned __int128;

constexpr std::size_t kMaxTries = 1'000'000;

}  // namespace

// Branch and bound, over the items in order of cost for each byte.
std::vector<std::size_t> cheapest_cover(std::span<const CoverItem> items, std::uint64_t needed) {
  std::vector<std::size_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](std::size_t index) { return items[index].size == 0; });
  std::ranges::stable_sort(order, [&](std::size_t a, std::size_t b) {
    return Wide{items[a].cost} * items[b].size < Wide{items[b].cost} * items[a].size;
  });

  std::vector<std::size_t> best;
  Wide best_cost = ~Wide{0};
  std::vector<std::size_t> taken;  // places in `order`
  Wide size = 0;
  Wide cost = 0;
  for (std::size_t next = 0, work = 0; work < kMaxTries + 2 * order.size(); ++work) {
    if (size < needed && next < order.size()) {
      // Nothing from here on is cheaper for each byte, so this bounds the cost of the rest.
      const CoverItem& item = items[order[next]];
      if (cost + (needed - size) * item.cost / item.size < best_cost) {
        taken.push_back(next++);
        size += item.size;
        cost += item.cost;
        continue;
      }
    } else if (size >= needed && cost < best_cost) {
      best = taken;
      best_cost = cost;
      work += taken.size() / 64;
    }
    if (taken.empty()) break;
    next = taken.back() + 1;
    size -= items[order[taken.back()]].size;
    cost -= items[order[taken.back()]].cost;
    taken.pop_back();
  }
  for (std::size_t& place : best) place = order[place];
  return best;
}

}  // namespace prof::memstats
