#pragma once

#include "memstats/hooks/address_table.hpp"
#include "memstats/torch/rules.hpp"

namespace prof::memstats::torch {

// Where the live blocks of the large pools start. No two do within one MiB, so a hash table by
// that can tell a block's near neighbour, at a fraction of a tree's cost.
class LargeBlocks {
 public:
  void add(std::uint64_t address) {
    bool is_new = false;
    if (Cell* cell = cells_.find_or_add(address / kLargestSmallBytes, is_new))
      cell->offset = static_cast<std::uint32_t>(address % kLargestSmallBytes);
  }

  void remove(std::uint64_t address) {
    if (Cell* cell = cells_.find(address / kLargestSmallBytes)) cells_.erase(cell);
  }

  // The first start from `address` on, if the gap could be too small to split off. Otherwise some
  // address that is further away than that.
  [[nodiscard]] std::uint64_t near_start_from(std::uint64_t address) {
    const std::uint64_t first = address / kLargestSmallBytes;
    for (const std::uint64_t number : {first, first + 1}) {
      if (const Cell* cell = cells_.find(number)) return number * kLargestSmallBytes + cell->offset;
    }
    return UINT64_MAX;
  }

 private:
  struct Cell {
    std::uint64_t address;  // in MiB
    std::uint32_t offset;
    bool is_used;
  };

  AddressTable<Cell> cells_;
};

}  // namespace prof::memstats::torch
