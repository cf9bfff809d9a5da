#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <cstdint>

namespace prof::memstats {

// Which pages of an expandable segment are mapped. Its cost does not depend on a block's size.
class PageMap {
 public:
  PageMap() = default;
  explicit PageMap(std::uint64_t page_bytes) : page_bytes_(page_bytes) {}

  // Maps what a new block needs, and returns the bytes of the pages that were not mapped.
  std::uint64_t take(std::uint64_t address, std::uint64_t bytes);
  void give_back(std::uint64_t address, std::uint64_t bytes);
  // Returns their bytes.
  std::uint64_t unmap_idle();

 private:
  // The pages from `first` up to `last` that only this block has a part of, or had.
  struct Pages {
    std::uint64_t first;
    std::uint64_t last;
  };
  Pages own_pages(std::uint64_t address, std::uint64_t bytes, bool is_taken);

  std::uint64_t page_bytes_ = 1;
  // For each page in which a block starts or ends, how many do.
  absl::flat_hash_map<std::uint64_t, std::uint32_t> edges_;
  // Mapped with no block in them: from a first page up to a last.
  absl::btree_map<std::uint64_t, std::uint64_t> idle_;
};

}  // namespace prof::memstats
