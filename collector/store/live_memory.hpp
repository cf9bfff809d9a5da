#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <optional>
#include <vector>

#include "collector/store/memory_row.hpp"

namespace prof::store {

// Segments by address, as Reserve and Release rows change them.
class LiveSegments {
 public:
  using Map = absl::btree_map<std::uint64_t, MemoryRow>;

  [[nodiscard]] const Map& by_address() const { return by_address_; }
  [[nodiscard]] const MemoryRow* at(std::uint64_t address) const;
  [[nodiscard]] const MemoryRow* holding(std::uint64_t address) const;
  // One that starts elsewhere, or null.
  [[nodiscard]] const MemoryRow* overlapping(std::uint64_t address, std::uint64_t end) const;
  // Returns the segment as it was before, if there was one.
  std::optional<MemoryRow> apply(const MemoryRow& row);

 private:
  Map by_address_;
};

// Replays stored rows, which were checked when they were written.
class LiveMemory {
 public:
  // Returns the block that it freed, or the segment as it was before it changed.
  std::optional<MemoryRow> apply(const MemoryRow& row);
  void apply(std::span<const MemoryRow> rows);
  void reserve(std::size_t blocks);

  [[nodiscard]] bool is_empty() const { return slots_.empty() && segments_.by_address().empty(); }
  [[nodiscard]] const LiveSegments& segments() const { return segments_; }
  // In no order.
  [[nodiscard]] std::vector<MemoryRow> take_blocks();

 private:
  LiveSegments segments_;
  absl::flat_hash_map<std::uint64_t, std::uint32_t> slots_;
  std::vector<MemoryRow> blocks_;
  std::vector<std::uint32_t> spare_slots_;
};

}  // namespace prof::store
