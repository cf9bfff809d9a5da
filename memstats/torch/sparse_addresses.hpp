#pragma once

#include <array>
#include <vector>

#include "memstats/hooks/address_table.hpp"
#include "memstats/torch/rules.hpp"

namespace prof::memstats::torch {

// Addresses of which no two are in the same MiB, as the starts of large blocks are. A cell for each
// MiB can then find one that is near, at a fraction of a tree's cost.
class SparseAddresses {
 public:
  void add(std::uint64_t address) {
    bool is_new = false;
    Slot* slot = slots_.find_or_add(address / kPageBytes, is_new);
    if (slot == nullptr) return;
    if (is_new) {
      slot->page = static_cast<std::uint32_t>(pages_.size());
      pages_.emplace_back().fill(kEmpty);
    }
    pages_[slot->page][cell_of(address)] = static_cast<std::uint32_t>(address % kCellBytes);
  }

  void remove(std::uint64_t address) {
    if (const Slot* slot = slots_.find(address / kPageBytes))
      pages_[slot->page][cell_of(address)] = kEmpty;
  }

  // The first in the MiB of `address` or the next, and so any that is too near for the gap to be
  // split off. Otherwise some address that is far above.
  [[nodiscard]] std::uint64_t near(std::uint64_t address) {
    return std::min(in_cell_of(address), in_cell_of(address + kCellBytes));
  }

 private:
  static constexpr std::uint64_t kCellBytes = kLargestSmallBytes;
  static constexpr std::size_t kCells = 1024;
  static constexpr std::uint64_t kPageBytes = kCells * kCellBytes;
  static constexpr std::uint32_t kEmpty = UINT32_MAX;  // as an offset, it is far above

  struct Slot {
    std::uint64_t address;  // in pages
    std::uint32_t page;
    bool is_used;
  };

  static std::size_t cell_of(std::uint64_t address) { return address / kCellBytes % kCells; }

  std::uint64_t in_cell_of(std::uint64_t address) {
    const Slot* slot = slots_.find(address / kPageBytes);
    return address - address % kCellBytes +
           (slot != nullptr ? pages_[slot->page][cell_of(address)] : kEmpty);
  }

  AddressTable<Slot> slots_;
  std::vector<std::array<std::uint32_t, kCells>> pages_;
};

}  // namespace prof::memstats::torch
