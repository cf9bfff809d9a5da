#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_set.h>

#include "collector/tree/memory_builder.hpp"
#include "tracer/wire/memory_calls.hpp"

namespace prof::drain {

// Turns a process's calls of mmap, munmap and mremap into blocks. Those calls take any range, so
// what they leave of a mapping becomes a block of its own, with the same site.
class Mappings {
 public:
  void apply(wire::MemoryOp op, const store::MemoryRow& call, tree::MemoryBuilder& memory);

 private:
  // Returns whether any of the range was mapped.
  bool unmap(const store::MemoryRow& call, tree::MemoryBuilder& memory);
  void map(const store::MemoryRow& block, tree::MemoryBuilder& memory);

  absl::btree_map<std::uint64_t, store::MemoryRow> by_address_;
  absl::flat_hash_set<TrackId> moving_;  // the threads whose last mremap was of one of these
};

}  // namespace prof::drain
