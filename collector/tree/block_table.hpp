#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <utility>
#include <vector>

#include "collector/store/memory_row.hpp"
#include "collector/tree/dense_slots.hpp"

namespace prof::tree {

// The live blocks of an allocator, checked for overlaps.
//
// That check needs them in order, which is slow to keep. So a freed block keeps its place, and
// each place knows how far it is to the next. A block that comes back to an address and stays
// within that room, as most do, overlaps nothing. The freed ones also tell a double free from an
// unknown one.
class BlockTable {
 public:
  using Row = store::MemoryRow;

  // Without `checks_overlaps`, addresses are only names.
  explicit BlockTable(bool checks_overlaps) : checks_overlaps_(checks_overlaps) {}

  [[nodiscard]] std::size_t live_count() const { return live_count_; }

  struct alignas(64) Place {
    Row row;  // an Allocate if the block is live; if not, the Free that ended it
    [[nodiscard]] bool is_live() const { return row.op == store::MemoryOp::Allocate; }
  };

  // Valid until the next change.
  Place* find(std::uint64_t address) {
    return const_cast<Place*>(std::as_const(*this).find(address));
  }

  [[nodiscard]] const Place* find(std::uint64_t address) const {
    if (const std::uint32_t* slot = dense_ ? dense_->find(address) : nullptr;
        slot != nullptr && *slot != DenseSlots::kNone) {
      return &places_[*slot - 1];
    }
    const auto found = slots_.find(address);
    return found != slots_.end() ? &places_[found->second] : nullptr;
  }
  void stop_checking() { checks_overlaps_ = false; }
  // For a table that does not check. A small block's place is then given up when it is freed.
  void expect_small_blocks() { dense_ = std::make_unique<DenseSlots>(); }
  [[nodiscard]] bool gains_by_prefetching() const { return live_count_ > 20'000 && !dense_; }

  // A large table is far from the cache. Ask for the first some calls before the second.
  void prefetch_slot(std::uint64_t address) const { slots_.prefetch(address); }
  void prefetch_place(std::uint64_t address) const {
    const auto found = slots_.find(address);
    if (found == slots_.end()) return;
    __builtin_prefetch(&places_[found->second]);
    __builtin_prefetch(&rooms_[found->second]);
  }

  // `place` is what find() gave, and is not live. The caller fills in the one that is returned.
  // `overlapped` is set if it overlaps a live block.
  Place& add(Place* place, std::uint64_t address, std::uint64_t bytes, const Row*& overlapped) {
    ++live_count_;
    if (dense_ && DenseSlots::suits(address, bytes)) {
      if (spare_slots_.empty()) [[unlikely]]
        add_spare_slot();
      const std::uint32_t slot = spare_slots_.back();
      spare_slots_.pop_back();
      dense_->find_or_add(address) = slot + 1;
      return places_[slot];
    }
    if (dense_) place = find(address);
    if (place != nullptr && (!checks_overlaps_ || bytes <= room_of(*place))) [[likely]]
      return *place;
    return add_in_order(address, bytes, overlapped);
  }

  void remove(Place& place, std::int64_t time, const store::Origin& by) {
    --live_count_;
    if (dense_ && DenseSlots::suits(place.row.address, place.row.bytes)) {
      spare_slots_.push_back(
          std::exchange(dense_->find_or_add(place.row.address), DenseSlots::kNone) - 1);
      place.row.op = store::MemoryOp::Failure;
      return;
    }
    place.row.op = store::MemoryOp::Free;
    place.row.time = time;
    place.row.origin = by;
  }

  // A live block that starts in the range, or null.
  [[nodiscard]] const Row* first_in(std::uint64_t address, std::uint64_t end) const;

  template <class Visit>
  void for_each_live(const Visit& visit) const {
    for (const Place& place : places_) {
      if (place.is_live()) visit(place.row);
    }
  }

 private:
  using Order = absl::btree_map<std::uint64_t, std::uint32_t>;

  std::uint64_t& room_of(const Place& place) {
    return rooms_[static_cast<std::size_t>(&place - places_.data())];
  }
  Place& add_in_order(std::uint64_t address, std::uint64_t bytes, const Row*& overlapped);
  const Row* make_room(Order::iterator& after, std::uint64_t address, std::uint64_t bytes);
  void add_spare_slot();
  std::uint32_t slot_for(std::uint64_t address);
  void forget(std::uint32_t slot);
  void forget_freed();

  bool checks_overlaps_;
  std::vector<Place> places_;
  std::vector<std::uint64_t> rooms_;  // 0 for a place that is not in `order_`
  std::vector<std::uint32_t> spare_slots_;
  absl::flat_hash_map<std::uint64_t, std::uint32_t> slots_;
  std::unique_ptr<DenseSlots> dense_;  // 1 + the slot
  // No live block here reaches the next place. One that overlaps another is left out.
  Order order_;
  std::size_t live_count_ = 0;
};

}  // namespace prof::tree
