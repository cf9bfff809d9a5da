#pragma once

#include <sys/mman.h>

#include <span>

#include "memstats/hooks/ledger.hpp"
#include "memstats/model/block_map.hpp"

namespace prof::memstats {

// A copy of an allocator's blocks and segments. It is filled under the allocator's locks, so it
// takes its memory from the kernel.
class Inventory {
 public:
  struct Item {
    Entry entry;
    const Label* label;  // or null

    [[nodiscard]] const char* text() const { return label != nullptr ? label->c_str() : ""; }
  };

  Inventory() = default;
  ~Inventory();
  Inventory(const Inventory&) = delete;
  Inventory& operator=(const Inventory&) = delete;

  // The first shard has the segments. Returns false if there is no memory.
  bool fill(std::span<Shard> shards);

  [[nodiscard]] std::span<const Item> segments() const { return items_.first(segment_count_); }
  [[nodiscard]] std::span<const Item> blocks() const { return items_.subspan(segment_count_); }

  // Its indexes are into blocks(). It may throw std::bad_alloc.
  [[nodiscard]] BlockMap map() const;
  // The text is valid as long as this and `map` are.
  [[nodiscard]] prof_block describe(const BlockMap& map, const Piece& piece) const;

 private:
  std::span<Item> items_;
  std::size_t segment_count_ = 0;
  std::size_t mapped_bytes_ = 0;
};

}  // namespace prof::memstats
