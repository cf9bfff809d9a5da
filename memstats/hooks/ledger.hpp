// What one allocator has now: its totals, its blocks and its segments.
#pragma once

#include <prof/memory.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "memstats/hooks/address_table.hpp"
#include "memstats/hooks/spin_lock.hpp"

namespace prof::memstats {

// Cut between characters of UTF-8.
class Label {
 public:
  Label() = default;
  explicit Label(const char* text) {
    const std::string_view all(text != nullptr ? text : "");
    std::size_t size = std::min(all.size(), text_.size() - 1);
    while (size > 0 && size < all.size() && (all[size] & 0xc0) == 0x80) --size;
    all.copy(text_.data(), size);
  }

  [[nodiscard]] const char* c_str() const { return text_.data(); }
  [[nodiscard]] std::string_view view() const { return text_.data(); }

 private:
  std::array<char, PROF_LABEL_BYTES> text_{};
};

// Returns the sum. `is_alone`: no other thread is changing it.
template <class Number>
Number add_to(std::atomic<Number>& total, Number change, bool is_alone) {
  if (!is_alone) return total.fetch_add(change, std::memory_order_relaxed) + change;
  const Number sum = total.load(std::memory_order_relaxed) + change;
  total.store(sum, std::memory_order_relaxed);
  return sum;
}

// A total with its exact peak, for any number of threads.
class Gauge {
 public:
  // A change is modulo 2^64, so it can also be down.
  void add(std::uint64_t change, bool is_alone = false) {
    const std::uint64_t now = add_to(now_, change, is_alone);
    std::uint64_t peak = peak_.load(std::memory_order_relaxed);
    while (now > peak && !peak_.compare_exchange_weak(peak, now, std::memory_order_relaxed)) {
    }
  }
  void subtract(std::uint64_t bytes, bool is_alone = false) { add_to(now_, -bytes, is_alone); }
  void reset_peak() { peak_.store(now()); }

  [[nodiscard]] std::uint64_t now() const { return now_.load(); }
  [[nodiscard]] std::uint64_t peak() const { return std::max(now(), peak_.load()); }

 private:
  std::atomic<std::uint64_t> now_ = 0;
  std::atomic<std::uint64_t> peak_ = 0;
};

struct Totals {
  Gauge allocated;
  Gauge reserved;

  void reset_peaks() {
    allocated.reset_peak();
    reserved.reset_peak();
  }
  void fill(prof_memory_stats& stats) const {
    stats.allocated_bytes = allocated.now();
    stats.peak_allocated_bytes = allocated.peak();
    stats.reserved_bytes = std::max(reserved.now(), stats.allocated_bytes);
    stats.peak_reserved_bytes = std::max(reserved.peak(), stats.peak_allocated_bytes);
  }
};

// A block or a segment.
struct Entry {
  std::uint64_t address;
  std::uint64_t bytes;
  std::uint64_t stream;
  std::uint32_t padding;
  std::uint8_t mobility;
  bool is_used;
  bool has_label;
  bool is_profs_own;  // made by a thread that records nothing, so no trace is to hear of it
};

// A block's tag, or a segment's pool. Few have one, so they are kept apart.
struct LabelEntry {
  std::uint64_t address;
  Label label;
  bool is_used;
};

// The entries whose addresses hash to it. All but the counts need the lock.
struct alignas(64) Shard {
  SpinLock lock;
  AddressTable<Entry> entries;
  std::atomic<std::uint64_t> additions = 0;
  std::atomic<std::uint64_t> removals = 0;
  AddressTable<LabelEntry> labels;

  static void count(std::atomic<std::uint64_t>& counter) {
    add_to<std::uint64_t>(counter, 1, true);
  }

  [[nodiscard]] Label label_of(const Entry& entry) {
    const LabelEntry* found = entry.has_label ? labels.find(entry.address) : nullptr;
    return found != nullptr ? found->label : Label();
  }

  [[gnu::noinline]] void set_label(Entry& entry, const Label& label) {
    entry.has_label = !label.view().empty();
    bool is_new = false;
    if (!entry.has_label) {
      if (LabelEntry* found = labels.find(entry.address)) labels.erase(found);
    } else if (LabelEntry* added = labels.find_or_add(entry.address, is_new)) {
      added->label = label;
    }
  }
};

}  // namespace prof::memstats
