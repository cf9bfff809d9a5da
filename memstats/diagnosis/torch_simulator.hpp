#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <deque>
#include <optional>
#include <tuple>
#include <vector>

#include "memstats/torch/rules.hpp"

namespace prof::memstats::torch {

// PyTorch's caching allocator with no memory behind it. Addresses only break ties, so two segments
// may have the same ones.
class Simulator {
 public:
  using PoolId = std::size_t;
  enum class BlockId : std::uint32_t { None };

  // What the recorded allocator did for the same request. Its choices stand in for what PyTorch
  // leaves to the driver or to the release: where a segment lies, and which of equal runs is taken.
  struct Precedent {
    std::uint64_t block_address = 0;
    std::optional<std::uint64_t> segment_address{};
  };

  // A capacity of 0 is no limit.
  Simulator(const Settings& settings, std::uint64_t capacity_bytes)
      : settings_(settings), capacity_bytes_(capacity_bytes) {}

  // A private pool's cache outlasts a shortage.
  PoolId add_pool(bool is_small, bool is_private);

  // These set up the state before the first request: first the segments, by address.
  void start_with_segment(PoolId pool, std::uint64_t address, std::uint64_t bytes);
  // None if no free run holds it.
  BlockId start_with_block(std::uint64_t address, std::uint64_t bytes);

  // None if it fails.
  BlockId allocate(PoolId pool, std::uint64_t request, const Precedent& precedent);
  void free(BlockId block);
  void release_cache(PoolId pool);

  [[nodiscard]] std::uint64_t address_of(BlockId block) const { return at(block).address; }
  [[nodiscard]] std::uint64_t peak_reserved_bytes() const { return peak_reserved_bytes_; }

 private:
  enum class State : std::uint8_t { Used, Free, Unmapped };
  // A part of a segment, linked to those beside it. Only used ones lie beside their like.
  struct Run {
    std::uint64_t address = 0;
    std::uint64_t bytes = 0;
    PoolId pool = 0;
    std::uint64_t base = 0;  // of an expandable segment, from which its pages count
    BlockId before{};
    BlockId after{};
    State state = State::Used;
  };
  struct Cache {
    Pool pool;
    bool is_private = false;
    absl::btree_set<std::tuple<std::uint64_t, std::uint64_t, BlockId>> free{};  // bytes, address
    absl::btree_set<std::pair<std::uint64_t, BlockId>> unmapped{};              // address
  };

  Run& at(BlockId id) { return runs_[static_cast<std::size_t>(id)]; }
  [[nodiscard]] const Run& at(BlockId id) const { return runs_[static_cast<std::size_t>(id)]; }
  [[nodiscard]] bool is(BlockId id, State state) const { return at(id).state == state; }

  [[nodiscard]] bool is_whole(BlockId id) const {
    return at(id).before == BlockId::None && at(id).after == BlockId::None;
  }

  // A run is taken out of its cache while it is changed, and counts as used meanwhile.
  BlockId make_run(const Run& run);
  BlockId take(BlockId id);
  BlockId put(BlockId id, State state);
  BlockId split(BlockId id, std::uint64_t bytes);
  void join_next(BlockId id);
  BlockId take_part(BlockId id, std::uint64_t address, std::uint64_t bytes);

  BlockId take_cached(const Cache& cache, std::uint64_t bytes, const Precedent& precedent);
  BlockId reserve(PoolId pool, std::uint64_t bytes, const Precedent& precedent);
  BlockId open_range(PoolId pool, std::uint64_t address, std::uint64_t least_bytes);
  [[nodiscard]] BlockId find_room(const Cache& cache, std::uint64_t bytes) const;
  BlockId map_pages(BlockId first, std::uint64_t bytes);
  [[nodiscard]] bool has_room_for(std::uint64_t bytes) const {
    return capacity_bytes_ == 0 || reserved_bytes_ + bytes <= capacity_bytes_;
  }
  bool add_reserved(std::uint64_t bytes);
  bool release_oversize(const Cache& cache, std::uint64_t bytes);
  std::uint64_t release(BlockId id);

  Settings settings_;
  std::uint64_t capacity_bytes_;
  std::deque<Run> runs_{1};  // the first stands for none, and is never free
  std::vector<BlockId> spare_runs_;
  std::vector<Cache> caches_;
  absl::btree_map<std::uint64_t, BlockId> free_at_start_;
  std::uint64_t reserved_bytes_ = 0;
  std::uint64_t peak_reserved_bytes_ = 0;
  std::uint64_t next_address_ = std::uint64_t{1} << 48;
};

}  // namespace prof::memstats::torch
