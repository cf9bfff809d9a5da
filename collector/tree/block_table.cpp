#include "collector/tree/block_table.hpp"

#include "memstats/model/block_map.hpp"

namespace prof::tree {
namespace {

constexpr std::size_t kFreedAlwaysKept = 8192;

}  // namespace

void BlockTable::add_spare_slot() {
  spare_slots_.push_back(static_cast<std::uint32_t>(places_.size()));
  places_.push_back({{.op = store::MemoryOp::Failure}});
  rooms_.push_back(0);
}

std::uint32_t BlockTable::slot_for(std::uint64_t address) {
  if (spare_slots_.empty()) add_spare_slot();
  const auto [entry, is_new] = slots_.try_emplace(address, spare_slots_.back());
  if (is_new) spare_slots_.pop_back();
  return entry->second;
}

// A spare slot is neither an Allocate nor a Free.
void BlockTable::forget(std::uint32_t slot) {
  slots_.erase(places_[slot].row.address);
  places_[slot].row.op = store::MemoryOp::Failure;
  rooms_[slot] = 0;
  spare_slots_.push_back(slot);
}

void BlockTable::forget_freed() {
  Order kept;
  for (const auto& [address, slot] : order_) {
    if (places_[slot].is_live()) kept.emplace_hint(kept.end(), address, slot);
  }
  order_ = std::move(kept);
  for (std::uint32_t slot = 0; slot < places_.size(); ++slot) {
    if (places_[slot].row.op == store::MemoryOp::Free) forget(slot);
  }
}

// `after` is the first place at the block's address or above. It moves past the freed ones that the
// block covers, which are forgotten.
const BlockTable::Row* BlockTable::make_room(Order::iterator& after, std::uint64_t address,
                                             std::uint64_t bytes) {
  if (after != order_.begin()) {
    const std::uint32_t slot = std::prev(after)->second;
    const std::uint64_t distance = address - places_[slot].row.address;
    if (places_[slot].is_live() && places_[slot].row.bytes > distance) return &places_[slot].row;
    rooms_[slot] = std::min(rooms_[slot], distance);
  }
  const std::uint64_t end = memstats::end_of(address, bytes);
  while (after != order_.end() && after->first < end) {
    if (after->first == address) {
      rooms_[after->second] = 0;
    } else if (places_[after->second].is_live()) {
      return &places_[after->second].row;
    } else {
      forget(after->second);
    }
    after = order_.erase(after);
  }
  return nullptr;
}

BlockTable::Place& BlockTable::add_in_order(std::uint64_t address, std::uint64_t bytes,
                                            const Row*& overlapped) {
  if (slots_.size() > live_count_ + live_count_ / 2 + kFreedAlwaysKept) forget_freed();
  const std::uint32_t slot = slot_for(address);
  if (checks_overlaps_ && bytes != 0) {
    // Addresses often only go up.
    auto after = !order_.empty() && order_.rbegin()->first < address ? order_.end()
                                                                     : order_.lower_bound(address);
    overlapped = make_room(after, address, bytes);
    if (overlapped == nullptr) {
      rooms_[slot] = (after != order_.end() ? after->first : UINT64_MAX) - address;
      order_.emplace_hint(after, address, slot);
    }
  }
  return places_[slot];
}

const BlockTable::Row* BlockTable::first_in(std::uint64_t address, std::uint64_t end) const {
  for (auto one = order_.lower_bound(address); one != order_.end() && one->first < end; ++one) {
    if (places_[one->second].is_live()) return &places_[one->second].row;
  }
  return nullptr;
}

}  // namespace prof::tree
