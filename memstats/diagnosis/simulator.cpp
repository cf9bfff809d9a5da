#include "memstats/diagnosis/simulator.hpp"

#include <bit>

#include "memstats/model/round_up.hpp"

namespace prof::memstats {
namespace {

constexpr std::uint64_t kLargestRequest = std::uint64_t{1} << 44;
constexpr std::uint64_t kAddressSpace = std::uint64_t{1} << 60;
constexpr std::uint64_t kUnitsSplitByDefault = 4;
constexpr std::uint64_t kSmallestPage = 4096;
constexpr std::uint64_t kLargestPage = 2 << 20;

}  // namespace

void Simulator::Pool::add_free(std::uint64_t address, std::uint64_t bytes) {
  free_by_size.emplace(bytes, address);
  free_by_address.emplace(address, bytes);
}

void Simulator::Pool::remove_free(Run run) {
  free_by_size.erase(run);
  free_by_address.erase(run.second);
}

void Simulator::add_pool(std::uint64_t unit_bytes) {
  Pool& pool =
      pools_.emplace_back(Pool{.unit = std::clamp<std::uint64_t>(unit_bytes, 1, kLargestRequest)});
  if (options_.policy != Policy::Expandable) return;
  // An arena is one unit, and pages of that size would show nothing.
  const std::uint64_t of_capacity =
      options_.capacity_bytes != 0 ? std::bit_floor(options_.capacity_bytes / 64) : kLargestPage;
  pool.pages = PageMap(std::max(std::min({pool.unit, kLargestPage, of_capacity}), kSmallestPage));
  pool.add_free(0, kAddressSpace);
}

std::uint64_t Simulator::rounded(std::uint64_t bytes) const {
  bytes = std::max<std::uint64_t>(bytes, 1);
  if (options_.policy == Policy::SizeClasses)
    bytes = round_up(bytes, std::max<std::uint64_t>(std::bit_floor(bytes) / 4, 1));
  return round_up(bytes, options_.alignment_bytes);
}

bool Simulator::is_kept_whole(const Pool& pool, std::uint64_t bytes) const {
  return options_.policy == Policy::SplitLimit &&
         bytes > options_.split_limit_bytes.value_or(kUnitsSplitByDefault * pool.unit);
}

Simulator::Block Simulator::allocate(std::size_t index, std::uint64_t bytes) {
  if (bytes > kLargestRequest) return {};
  Pool& pool = pools_[index];
  bytes = rounded(bytes);
  const std::optional<Run> run =
      is_kept_whole(pool, bytes) ? take_whole(pool, bytes) : take_part(pool, bytes);
  if (!run) return {};
  const Block block{.address = run->second, .bytes = run->first, .pool = index};
  if (options_.policy != Policy::Expandable || map_pages(pool, *run)) return block;
  join_free(pool, *run);
  return {};
}

std::optional<Simulator::Run> Simulator::take_whole(Pool& pool, std::uint64_t bytes) {
  const auto found = pool.whole_segments.lower_bound({bytes, 0});
  if (found == pool.whole_segments.end() || found->first > round_up(bytes + bytes / 4, pool.unit))
    return new_segment(pool, bytes);
  const Run run = *found;
  pool.whole_segments.erase(found);
  pool.idle_bytes -= run.first;
  return run;
}

std::optional<Simulator::Run> Simulator::take_part(Pool& pool, std::uint64_t bytes) {
  std::optional<Run> run;
  if (const auto found = pool.free_by_size.lower_bound({bytes, 0});
      found != pool.free_by_size.end()) {
    pool.remove_free(*(run = *found));
    if (pool.is_segment(*run)) pool.idle_bytes -= run->first;
  } else {
    run = new_segment(pool, bytes);
    if (!run) return std::nullopt;
    pool.segments[run->second] = run->first;
  }
  if (run->first > bytes) pool.add_free(run->second + bytes, run->first - bytes);
  return Run(bytes, run->second);
}

// A byte apart, so that free runs of two segments never join.
std::optional<Simulator::Run> Simulator::new_segment(Pool& pool, std::uint64_t bytes) {
  bytes = round_up(bytes, pool.unit);
  if (!reserve(bytes)) return std::nullopt;
  return Run(bytes, std::exchange(next_address_, next_address_ + bytes + 1));
}

void Simulator::free(const Block& block) {
  if (block.bytes == 0) return;
  Pool& pool = pools_[block.pool];
  const Run run(block.bytes, block.address);
  if (is_kept_whole(pool, block.bytes)) {
    pool.whole_segments.insert(run);
    pool.idle_bytes += block.bytes;
    return;
  }
  join_free(pool, run);
  if (options_.policy == Policy::Expandable) pool.pages.give_back(run.second, run.first);
}

void Simulator::join_free(Pool& pool, Run run) {
  auto& [bytes, address] = run;
  if (const auto after = pool.free_by_address.find(address + bytes);
      after != pool.free_by_address.end()) {
    bytes += after->second;
    pool.remove_free({after->second, after->first});
  }
  if (auto before = pool.free_by_address.lower_bound(address);
      before != pool.free_by_address.begin()) {
    if (--before; before->first + before->second == address) {
      run = {before->second + bytes, before->first};
      pool.remove_free({before->second, before->first});
    }
  }
  pool.add_free(address, bytes);
  if (pool.is_segment(run)) pool.idle_bytes += bytes;
}

bool Simulator::reserve(std::uint64_t bytes) {
  const auto fits = [&] {
    return options_.capacity_bytes == 0 || reserved_ + bytes <= options_.capacity_bytes;
  };
  if (!fits()) {
    for (Pool& pool : pools_) release_cache(pool);
  }
  if (!fits()) return false;
  peak_reserved_ = std::max(peak_reserved_, reserved_ += bytes);
  return true;
}

void Simulator::release_cache(Pool& pool) {
  reserved_ -= pool.pages.unmap_idle();
  if (pool.idle_bytes == 0) return;
  reserved_ -= std::exchange(pool.idle_bytes, 0);
  pool.whole_segments.clear();
  absl::erase_if(pool.segments, [&](const auto& segment) {
    const Run run(segment.second, segment.first);
    if (!pool.free_by_size.contains(run)) return false;
    pool.remove_free(run);
    return true;
  });
}

// The pages that it finds mapped are taken first, so that releasing the cache leaves them.
bool Simulator::map_pages(Pool& pool, Run run) {
  const std::uint64_t missing = pool.pages.take(run.second, run.first);
  if (reserve(missing)) return true;
  pool.pages.give_back(run.second, run.first);
  reserved_ -= pool.pages.unmap_idle() - missing;
  return false;
}

}  // namespace prof::memstats
