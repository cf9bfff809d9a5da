#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>
#include <prof/memory_report.hpp>

#include <cstdint>
#include <optional>
#include <vector>

#include "memstats/diagnosis/page_map.hpp"

namespace prof::memstats {

// A caching allocator with no memory behind it. docs/memory.md states its policies.
class Simulator {
 public:
  struct Options {
    Policy policy{};
    std::uint64_t capacity_bytes = 0;  // 0 is no limit
    std::uint64_t alignment_bytes = 1;
    std::optional<std::uint64_t> split_limit_bytes{};
  };
  struct Block {
    std::uint64_t address = 0;
    std::uint64_t bytes = 0;  // 0 for a request that failed
    std::size_t pool = 0;
  };

  explicit Simulator(const Options& options) : options_(options) {}

  // Pools are numbered from 0. The segments of one are multiples of `unit_bytes`.
  void add_pool(std::uint64_t unit_bytes);
  Block allocate(std::size_t index, std::uint64_t bytes);
  void free(const Block& block);
  [[nodiscard]] std::uint64_t peak_reserved_bytes() const { return peak_reserved_; }

 private:
  using Run = std::pair<std::uint64_t, std::uint64_t>;  // bytes, address
  struct Pool {
    std::uint64_t unit;
    absl::btree_set<Run> free_by_size;
    absl::btree_map<std::uint64_t, std::uint64_t> free_by_address;
    absl::flat_hash_map<std::uint64_t, std::uint64_t> segments;
    absl::btree_set<Run> whole_segments;  // free, and too large to split
    PageMap pages;                        // of an expandable segment
    std::uint64_t idle_bytes = 0;         // in segments that are wholly free

    void add_free(std::uint64_t address, std::uint64_t bytes);
    void remove_free(Run run);
    [[nodiscard]] bool is_segment(Run run) const {
      const auto found = segments.find(run.second);
      return found != segments.end() && found->second == run.first;
    }
  };

  [[nodiscard]] std::uint64_t rounded(std::uint64_t bytes) const;
  [[nodiscard]] bool is_kept_whole(const Pool& pool, std::uint64_t bytes) const;
  std::optional<Run> take_whole(Pool& pool, std::uint64_t bytes);
  std::optional<Run> take_part(Pool& pool, std::uint64_t bytes);
  std::optional<Run> new_segment(Pool& pool, std::uint64_t bytes);
  bool map_pages(Pool& pool, Run run);
  static void join_free(Pool& pool, Run run);
  // Releases the cache first if it has to.
  bool reserve(std::uint64_t bytes);
  void release_cache(Pool& pool);

  Options options_;
  std::vector<Pool> pools_;
  std::uint64_t reserved_ = 0;
  std::uint64_t peak_reserved_ = 0;
  std::uint64_t next_address_ = 0;
};

}  // namespace prof::memstats
