// A hash table by address that never calls malloc, since the allocator that it serves may be that.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <span>

#include "tracer/recorder/own_pages.hpp"

namespace prof::memstats {

using recorder::map_pages;

constexpr unsigned kShardBits = 5;

// The top kShardBits pick a shard, and the next ones a slot.
inline std::uint64_t hash_of(std::uint64_t address) {
  constexpr std::uint64_t kOdd = 0x9e37'79b9'7f4a'7c15;
  const std::uint64_t once = address * kOdd;
  return (once ^ once >> 32) * kOdd;
}

// An Entry is plain data with `address` and `is_used`. It has no destructor: see clear().
template <class Entry>
class AddressTable {
 public:
  [[nodiscard]] std::size_t size() const { return size_; }

  Entry* find(std::uint64_t address) {
    if (slots_ == nullptr) return nullptr;
    Entry& entry = slot_for(address);
    return entry.is_used ? &entry : nullptr;
  }

  // Null if there is no memory. A new entry holds nothing but its address.
  Entry* find_or_add(std::uint64_t address, bool& is_new) {
    if (size_ >= limit_ && !grow()) [[unlikely]]
      return find(address);
    Entry& entry = slot_for(address);
    is_new = !entry.is_used;
    size_ += is_new ? 1 : 0;
    entry.address = address;
    entry.is_used = true;
    return &entry;
  }

  // Later entries of its run move back, so that a search never has to step over a hole.
  void erase(Entry* entry) {
    const std::size_t mask = SIZE_MAX >> shift_;
    auto hole = static_cast<std::size_t>(entry - slots_);
    for (std::size_t next = (hole + 1) & mask; slots_[next].is_used; next = (next + 1) & mask) {
      if (((next - home_of(slots_[next].address)) & mask) < ((next - hole) & mask)) continue;
      slots_[hole] = slots_[next];
      hole = next;
    }
    slots_[hole].is_used = false;
    --size_;
  }

  template <class Visit>
  void for_each(Visit visit) {
    for (Entry& entry : slots()) {
      if (entry.is_used) visit(entry);
    }
  }

  // Gives back all but a first page.
  void clear() {
    if (slots().size_bytes() > kFirstBytes) {
      unmap(slots());
      *this = {};
    }
    if (size_ > 0) for_each([](Entry& entry) { entry.is_used = false; });
    size_ = 0;
  }

 private:
  static constexpr std::size_t kFirstBytes = 4096;
  static constexpr std::size_t kHugePageBytes = 2 << 20;
  static constexpr std::size_t kSparseBytes = 16 << 10;
  static_assert(std::has_single_bit(sizeof(Entry)));

  static void unmap(std::span<Entry> slots) {
    recorder::unmap_pages(slots.data(), slots.size_bytes());
  }

  [[nodiscard]] std::span<Entry> slots() const {
    return {slots_, slots_ != nullptr ? (SIZE_MAX >> shift_) + 1 : 0};
  }
  [[nodiscard]] std::size_t home_of(std::uint64_t address) const {
    return hash_of(address) << kShardBits >> shift_;
  }
  Entry& slot_for(std::uint64_t address) {
    std::size_t slot = home_of(address);
    while (slots_[slot].is_used && slots_[slot].address != address)
      slot = (slot + 1) & (SIZE_MAX >> shift_);
    return slots_[slot];
  }

  [[gnu::noinline]] bool grow() {
    const std::span<Entry> old = slots();
    const std::size_t count = std::max(2 * old.size(), kFirstBytes / sizeof(Entry));
    AddressTable larger;
    larger.slots_ = static_cast<Entry*>(map_pages(count * sizeof(Entry)));
    if (larger.slots_ == nullptr) return size_ + 1 < old.size();
    // A large table is looked at all over, and misses in the TLB would double the time.
    const recorder::Guest guest;
    if (count * sizeof(Entry) >= kHugePageBytes)
      madvise(larger.slots_, count * sizeof(Entry), MADV_HUGEPAGE);
    larger.shift_ = static_cast<unsigned>(std::countl_zero(count - 1));
    for_each([&](const Entry& entry) { larger.slot_for(entry.address) = entry; });
    // In this order, a child that is forked in between never looks past the slots.
    slots_ = larger.slots_;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    shift_ = larger.shift_;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    // A small table can afford to be sparse, and then a search rarely takes a second step.
    limit_ = count * sizeof(Entry) <= kSparseBytes ? count / 8 : count / 2;
    unmap(old);
    return true;
  }

  Entry* slots_ = nullptr;
  std::size_t size_ = 0;
  std::size_t limit_ = 0;
  unsigned shift_ = 63;
};

}  // namespace prof::memstats
