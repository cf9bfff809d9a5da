#include "tracer/recorder/name_cache.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "tracer/recorder/guest.hpp"
#include "tracer/wire/records.hpp"

namespace prof::recorder {
namespace {

constexpr std::uint32_t kSlotsPerProcess = 256 << 10;
std::atomic<std::uint32_t> slots_in_use;

std::uint64_t* allocate_slots(std::uint32_t slots) {
  void* memory = nullptr;
  if (slots_in_use.fetch_add(slots) + slots <= kSlotsPerProcess) {
    memory = std::malloc(slots * sizeof(std::uint64_t));
  }
  if (memory == nullptr) slots_in_use.fetch_sub(slots);
  return static_cast<std::uint64_t*>(memory);
}

}  // namespace

void NameCache::clear() {
  const std::uint32_t larger = (mask_ + 1) * 4;
  if (is_full() && larger <= wire::kNameSlots) {
    const Guest guest;
    if (std::uint64_t* hashes = allocate_slots(larger)) {
      release();
      hashes_ = hashes;
      mask_ = larger - 1;
    }
  }
  std::fill_n(hashes_, mask_ + 1, 0);
  size_ = 0;
  ++starts_;
}

void NameCache::release() {
  if (hashes_ == first_hashes_.data()) return;
  std::free(hashes_);
  slots_in_use.fetch_sub(mask_ + 1);
}

}  // namespace prof::recorder
