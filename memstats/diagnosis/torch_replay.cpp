#include "memstats/diagnosis/torch_replay.hpp"

#include <absl/container/flat_hash_set.h>

#include <set>

namespace prof::memstats::torch {

using store::MemoryOp;
using store::MemoryRow;

bool Replay::apply(const MemoryRow& row) {
  is_starting_ &= (row.flags & MemoryRow::kListed) != 0;
  switch (row.op) {
    case MemoryOp::Reserve:
      reserve(row);
      return true;
    case MemoryOp::Release:
      release(row);
      return true;
    case MemoryOp::Allocate:
      return allocate(row);
    case MemoryOp::Failure:
      return fail(row);
    case MemoryOp::Free:
      empty_cache_if_released();
      if (const auto block = blocks_.extract(row.address)) simulator_.free(block.mapped());
      return true;
    default:
      return true;
  }
}

const Replay::Label& Replay::label(store::LabelId id) {
  const auto [entry, is_new] = labels_.try_emplace(id);
  if (is_new) {
    const std::string name = read_label_(id);
    entry->second = {groups_.emplace(private_part_of(name), groups_.size()).first->second,
                     names_small_pool(name)};
  }
  return entry->second;
}

Simulator::PoolId Replay::pool(std::size_t group, std::uint64_t stream, bool is_small) {
  const auto [entry, is_new] = pools_.try_emplace({group, stream_of(stream), is_small});
  if (is_new) entry->second = simulator_.add_pool(is_small, group != 0);
  return entry->second;
}

void Replay::reserve(const MemoryRow& row) {
  const std::optional<MemoryRow> before = segments_.apply(row);
  if (row.address == store::kNoAddress) return;
  const std::uint64_t address = row.address + (before ? before->bytes : 0);
  if (is_starting_) {
    const Label& named = label(row.label);
    simulator_.start_with_segment(pool(named.group, row.stream, named.is_small), address,
                                  row.bytes);
    return;
  }
  // Where new pages join the run above them, that run has only gone for a moment.
  if (!releases_.empty() && address < releases_.back().address &&
      address + row.bytes == releases_.back().end) {
    releases_.pop_back();
  }
  new_segments_.push_back(row.address);
}

void Replay::release(const MemoryRow& row) {
  const std::optional<MemoryRow> before = segments_.apply(row);
  if (!before || !options_.follows_releases) return;
  const std::uint64_t end = row.address + before->bytes;
  releases_.push_back({end - row.bytes, end, label(row.label).group});
}

// Whether the recorded allocator has a segment that it could have released as well.
bool Replay::has_kept_cache() {
  absl::flat_hash_set<std::uint64_t> needed(new_segments_.begin(), new_segments_.end());
  for (const auto& [address, block] : blocks_) {
    if (const MemoryRow* segment = segments_.holding(address)) needed.insert(segment->address);
  }
  return std::ranges::any_of(segments_.by_address(), [&](const auto& entry) {
    const auto& [address, segment] = entry;
    return address != store::kNoAddress && !needed.contains(address) &&
           label(segment.label).group == 0;
  });
}

// To release only a part is the allocator's own doing, and so is left to the model.
void Replay::empty_cache_if_released() {
  if (releases_.empty()) return;
  std::set<std::size_t> groups;
  if (!has_kept_cache()) groups.insert(0);
  for (const Release& one : std::exchange(releases_, {})) {
    if (one.group != 0) groups.insert(one.group);
  }
  for (const auto& [key, id] : pools_) {
    if (groups.contains(std::get<0>(key))) simulator_.release_cache(id);
  }
}

bool Replay::allocate(const MemoryRow& row) {
  empty_cache_if_released();
  Simulator::Precedent precedent{row.address};
  if (!new_segments_.empty()) precedent.segment_address = new_segments_.back();
  new_segments_.clear();
  Simulator::BlockId& block = blocks_[row.address];
  block = is_starting_ ? simulator_.start_with_block(row.address, row.bytes) : Simulator::BlockId{};
  if (block != Simulator::BlockId::None) return true;
  const MemoryRow* segment = segments_.holding(row.address);
  const std::uint64_t request = row.requested_bytes();
  block = simulator_.allocate(
      segment != nullptr ? pool(label(segment->label).group, segment->stream, is_small(request))
                         : pool(0, row.stream, is_small(request)),
      request, precedent);
  ++placed_;
  if (block == Simulator::BlockId::None) return false;
  placed_as_recorded_ += simulator_.address_of(block) == row.address ? 1 : 0;
  return true;
}

// The program did not get this block, so the trace cannot say how long it would have kept it.
bool Replay::fail(const MemoryRow& row) {
  empty_cache_if_released();
  new_segments_.clear();
  const Simulator::BlockId block = simulator_.allocate(
      pool(label(row.label).group, row.stream, is_small(row.bytes)), row.bytes, {});
  simulator_.free(block);
  return block != Simulator::BlockId::None;
}

}  // namespace prof::memstats::torch
