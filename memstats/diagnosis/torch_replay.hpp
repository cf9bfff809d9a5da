#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>
#include <map>
#include <string>

#include "collector/store/live_memory.hpp"
#include "memstats/diagnosis/torch_simulator.hpp"

namespace prof::memstats::torch {

// Puts an allocator's recorded events to the model of PyTorch's.
class Replay {
 public:
  struct Options {
    Settings settings;
    std::uint64_t capacity_bytes = 0;
    // The recorded allocator is PyTorch's, so what it releases was asked for by empty_cache().
    bool follows_releases = false;
    // It had the same settings too, so its first segments and blocks stay as they were.
    bool keeps_start = false;
  };
  using ReadLabel = std::function<std::string(store::LabelId)>;

  Replay(const Options& options, ReadLabel read_label)
      : options_(options),
        read_label_(std::move(read_label)),
        simulator_(options.settings, options.capacity_bytes),
        is_starting_(options.keeps_start) {}

  // Returns false if it is a request that fails.
  bool apply(const store::MemoryRow& row);

  [[nodiscard]] std::uint64_t peak_reserved_bytes() const {
    return simulator_.peak_reserved_bytes();
  }
  // Of the blocks that it placed itself: how many, and how many of those at the recorded address.
  [[nodiscard]] std::int64_t placed() const { return placed_; }
  [[nodiscard]] std::int64_t placed_as_recorded() const { return placed_as_recorded_; }

 private:
  // The ordinary pools are group 0, and each private one has another.
  struct Label {
    std::size_t group = 0;
    bool is_small = false;
  };
  struct Release {
    std::uint64_t address;
    std::uint64_t end;
    std::size_t group;
  };

  const Label& label(store::LabelId id);
  Simulator::PoolId pool(std::size_t group, std::uint64_t stream, bool is_small);
  void reserve(const store::MemoryRow& row);
  void release(const store::MemoryRow& row);
  bool has_kept_cache();
  void empty_cache_if_released();
  bool allocate(const store::MemoryRow& row);
  bool fail(const store::MemoryRow& row);

  Options options_;
  ReadLabel read_label_;
  Simulator simulator_;
  bool is_starting_;
  store::LiveSegments segments_;
  absl::flat_hash_map<store::LabelId, Label> labels_;
  std::map<std::string, std::size_t, std::less<>> groups_{{"", 0}};
  std::map<std::tuple<std::size_t, std::uint64_t, bool>, Simulator::PoolId> pools_;
  absl::flat_hash_map<std::uint64_t, Simulator::BlockId> blocks_;
  std::vector<Release> releases_;            // since the last request
  std::vector<std::uint64_t> new_segments_;  // the same
  std::int64_t placed_ = 0;
  std::int64_t placed_as_recorded_ = 0;
};

}  // namespace prof::memstats::torch
