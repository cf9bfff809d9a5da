#include "memstats/diagnosis/torch_simulator.hpp"

#include <utility>

namespace prof::memstats::torch {
namespace {

using BlockId = Simulator::BlockId;

constexpr std::uint64_t kLargestRequest = std::uint64_t{1} << 44;
// Between the addresses that are made up, so that an older segment is also the lower.
constexpr std::uint64_t kStride = std::uint64_t{1} << 38;
constexpr std::uint64_t kAddressSpace = std::uint64_t{1} << 60;

}  // namespace

Simulator::PoolId Simulator::add_pool(bool is_small, bool is_private) {
  caches_.push_back(
      {.pool = {.is_small = is_small, .is_expandable = settings_.has_expandable_segments},
       .is_private = is_private});
  return caches_.size() - 1;
}

BlockId Simulator::make_run(const Run& run) {
  if (spare_runs_.empty()) {
    runs_.push_back(run);
    return static_cast<BlockId>(runs_.size() - 1);
  }
  const BlockId id = spare_runs_.back();
  spare_runs_.pop_back();
  at(id) = run;
  return id;
}

BlockId Simulator::take(BlockId id) {
  Run& run = at(id);
  if (run.state == State::Free) caches_[run.pool].free.erase({run.bytes, run.address, id});
  if (run.state == State::Unmapped) caches_[run.pool].unmapped.erase({run.address, id});
  run.state = State::Used;
  return id;
}

// Returns what it has become part of.
BlockId Simulator::put(BlockId id, State state) {
  if (is(at(id).after, state)) join_next(id);
  if (is(at(id).before, state)) join_next(id = take(at(id).before));
  Run& run = at(id);
  run.state = state;
  if (state == State::Free) caches_[run.pool].free.emplace(run.bytes, run.address, id);
  if (state == State::Unmapped) caches_[run.pool].unmapped.emplace(run.address, id);
  return id;
}

void Simulator::join_next(BlockId id) {
  Run& run = at(id);
  const BlockId next = take(run.after);
  run.bytes += at(next).bytes;
  run.after = at(next).after;
  if (run.after != BlockId::None) at(run.after).before = id;
  spare_runs_.push_back(next);
}

// Leaves it `bytes`, and returns the rest.
BlockId Simulator::split(BlockId id, std::uint64_t bytes) {
  Run& run = at(id);
  const BlockId rest =
      make_run({run.address + bytes, run.bytes - bytes, run.pool, run.base, id, run.after});
  if (run.after != BlockId::None) at(run.after).before = rest;
  run.after = rest;
  run.bytes = bytes;
  return rest;
}

// What lies on either side of that part stays as it was.
BlockId Simulator::take_part(BlockId id, std::uint64_t address, std::uint64_t bytes) {
  const State state = at(id).state;
  BlockId part = take(id);
  if (address != at(id).address) {
    part = split(id, address - at(id).address);
    put(id, state);
  }
  if (bytes < at(part).bytes) put(split(part, bytes), state);
  return part;
}

// An expandable segment has addresses for an eighth more than the device.
BlockId Simulator::open_range(PoolId pool, std::uint64_t address, std::uint64_t least_bytes) {
  const std::uint64_t device =
      capacity_bytes_ != 0 ? std::min(capacity_bytes_, kLargestRequest) : kLargestRequest;
  const std::uint64_t bytes = round_up(std::max(device + device / 8, least_bytes),
                                       page_bytes(settings_, caches_[pool].pool.is_small));
  return put(make_run({address, bytes, pool, address}), State::Unmapped);
}

void Simulator::start_with_segment(PoolId pool, std::uint64_t address, std::uint64_t bytes) {
  if (bytes > kLargestRequest || address >= kAddressSpace) return;
  BlockId run{};
  if (Cache& cache = caches_[pool]; cache.pool.is_expandable) {
    // The last hole, or the run that stands for none.
    BlockId hole = cache.unmapped.empty() ? BlockId::None : cache.unmapped.rbegin()->second;
    if (address < at(hole).address || address + bytes > at(hole).address + at(hole).bytes)
      hole = open_range(pool, address, bytes);
    run = take_part(hole, address, bytes);
  } else {
    run = make_run({address, bytes, pool});
  }
  run = put(run, State::Free);
  free_at_start_.erase(address + bytes);  // if it has joined that run
  free_at_start_[at(run).address] = run;
  peak_reserved_bytes_ = reserved_bytes_ += bytes;
}

BlockId Simulator::start_with_block(std::uint64_t address, std::uint64_t bytes) {
  auto found = free_at_start_.upper_bound(address);
  if (found == free_at_start_.begin() || bytes == 0) return BlockId::None;
  const Run run = at((--found)->second);
  const std::uint64_t offset = address - run.address;
  if (offset >= run.bytes || bytes > run.bytes - offset) return BlockId::None;
  const BlockId block = take_part(found->second, address, bytes);
  if (offset == 0) free_at_start_.erase(found);
  if (offset + bytes < run.bytes) free_at_start_[address + bytes] = at(block).after;
  return block;
}

BlockId Simulator::allocate(PoolId pool, std::uint64_t request, const Precedent& precedent) {
  free_at_start_.clear();
  if (request > kLargestRequest) return BlockId::None;
  const Cache& cache = caches_[pool];
  const std::uint64_t bytes = rounded(settings_, request);
  BlockId block = take_cached(cache, bytes, precedent);
  if (block == BlockId::None) block = reserve(pool, bytes, precedent);
  if (block == BlockId::None && release_oversize(cache, bytes))
    block = reserve(pool, bytes, precedent);
  if (block == BlockId::None) {
    for (PoolId one = 0; one < caches_.size(); ++one) {
      if (!caches_[one].is_private) release_cache(one);
    }
    block = reserve(pool, bytes, precedent);
  }
  if (block == BlockId::None) return block;
  if (block_bytes(settings_, cache.pool, request, at(block).bytes) < at(block).bytes)
    put(split(block, bytes), State::Free);
  return block;
}

void Simulator::free(BlockId block) {
  free_at_start_.clear();
  if (block != BlockId::None) put(block, State::Free);
}

BlockId Simulator::take_cached(const Cache& cache, std::uint64_t bytes,
                               const Precedent& precedent) {
  auto best = cache.free.lower_bound({bytes, 0, BlockId::None});
  if (best == cache.free.end()) return BlockId::None;
  // A run that could grow counts as that large, as long as the next in size is then smaller.
  const auto reach = [&](auto entry) {
    const Run& run = at(std::get<BlockId>(*entry));
    return run.bytes + (is(run.after, State::Unmapped) ? at(run.after).bytes : 0);
  };
  while (std::next(best) != cache.free.end() && reach(std::next(best)) < reach(best)) ++best;
  const std::uint64_t run_bytes = std::get<0>(*best);
  if (const auto same = cache.free.lower_bound({run_bytes, precedent.block_address, BlockId::None});
      same != cache.free.end() && std::get<0>(*same) == run_bytes &&
      std::get<1>(*same) == precedent.block_address && reach(same) == reach(best)) {
    best = same;
  }
  return may_use(settings_, bytes, run_bytes) ? take(std::get<BlockId>(*best)) : BlockId::None;
}

bool Simulator::add_reserved(std::uint64_t bytes) {
  if (!has_room_for(bytes)) return false;
  peak_reserved_bytes_ = std::max(peak_reserved_bytes_, reserved_bytes_ += bytes);
  return true;
}

BlockId Simulator::reserve(PoolId pool, std::uint64_t bytes, const Precedent& precedent) {
  const std::uint64_t whole = segment_bytes(settings_, bytes);
  const auto address = [&] {
    const std::uint64_t recorded = precedent.segment_address.value_or(kAddressSpace);
    return recorded < kAddressSpace
               ? recorded
               : std::exchange(next_address_, (next_address_ + kStride) % kAddressSpace);
  };
  if (!caches_[pool].pool.is_expandable)
    return add_reserved(whole) ? make_run({address(), whole, pool}) : BlockId::None;
  const BlockId first = find_room(caches_[pool], bytes);
  if (first != BlockId::None) return map_pages(first, bytes);
  return has_room_for(whole) ? map_pages(open_range(pool, address(), bytes), bytes) : BlockId::None;
}

// The lowest run from which free and unmapped ones together are long enough.
BlockId Simulator::find_room(const Cache& cache, std::uint64_t bytes) const {
  for (const auto& [address, hole] : cache.unmapped) {
    const BlockId first = is(at(hole).before, State::Free) ? at(hole).before : hole;
    std::uint64_t room = 0;
    for (BlockId run = first; room < bytes && !is(run, State::Used); run = at(run).after)
      room += at(run).bytes;
    if (room >= bytes) return first;
  }
  return BlockId::None;
}

BlockId Simulator::map_pages(BlockId first, std::uint64_t bytes) {
  const Cache& cache = caches_[at(first).pool];
  while (!is(first, State::Free) || at(first).bytes < bytes) {
    const bool has_begun = is(first, State::Free);
    const BlockId hole = has_begun ? at(first).after : first;
    const std::uint64_t missing = bytes - (has_begun ? at(first).bytes : 0);
    const std::uint64_t mapped =
        std::min(at(hole).bytes, round_up(missing, page_bytes(settings_, cache.pool.is_small)));
    if (!add_reserved(mapped)) return BlockId::None;
    first = put(take_part(hole, at(hole).address, mapped), State::Free);
  }
  return take(first);
}

// Returns the bytes that it could give back of a free run: a whole segment, or whole pages.
std::uint64_t Simulator::release(BlockId id) {
  const Run run = at(id);
  const Cache& cache = caches_[run.pool];
  if (!cache.pool.is_expandable) {
    if (!is_whole(id)) return 0;
    spare_runs_.push_back(take(id));
    reserved_bytes_ -= run.bytes;
    return run.bytes;
  }
  const std::uint64_t page = page_bytes(settings_, cache.pool.is_small);
  const std::uint64_t start = round_up(run.address - run.base, page);
  const std::uint64_t end = (run.address - run.base + run.bytes) / page * page;
  if (start >= end) return 0;
  const BlockId hole = put(take_part(id, run.base + start, end - start), State::Unmapped);
  if (is_whole(hole)) spare_runs_.push_back(take(hole));
  reserved_bytes_ -= end - start;
  return end - start;
}

void Simulator::release_cache(PoolId pool) {
  free_at_start_.clear();
  const auto& free = caches_[pool].free;
  for (const auto& [bytes, address, run] : std::vector(free.begin(), free.end())) release(run);
}

// Before the whole cache, PyTorch gives up the smallest segment too large to split that is enough,
// or else the largest ones. Returns whether that was enough.
bool Simulator::release_oversize(const Cache& cache, std::uint64_t bytes) {
  if (cache.pool.is_expandable) return false;
  const std::uint64_t wanted = std::max(bytes, settings_.max_split_bytes);
  if (const auto enough = cache.free.lower_bound({wanted, 0, BlockId::None});
      enough != cache.free.end()) {
    return release(std::get<BlockId>(*enough)) > 0;
  }
  for (std::uint64_t released = 0; released < wanted;) {
    if (cache.free.empty()) return false;
    const auto [run_bytes, address, run] = *cache.free.rbegin();
    if (run_bytes < settings_.max_split_bytes || release(run) == 0) return false;
    released += run_bytes;
  }
  return true;
}

}  // namespace prof::memstats::torch
