#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "collector/base/sqlite.hpp"
#include "collector/store/blob.hpp"
#include "collector/tree/track_builder.hpp"

namespace prof::drain {

// The launches that device work may yet name. One launch can own any amount of work, so none is
// ever done with: the latest are in memory, and the rest in a temporary file.
class LaunchTable {
 public:
  using Launch = tree::TrackBuilder::Launch;
  static constexpr std::size_t kGenerationSize = 1 << 16;

  explicit LaunchTable(std::size_t generation_size = kGenerationSize)
      : generation_size_(generation_size) {}

  // Each plug-in of each process has ids of its own.
  std::uint32_t new_space();

  void add(std::uint32_t space, std::uint64_t correlation, const Launch& launch);
  // Ids come again, so this is the latest with the id that began by `time`; failing that, the
  // earliest after it, since two clocks never quite agree.
  std::optional<Launch> find(std::uint32_t space, std::uint64_t correlation, std::int64_t time);

 private:
  struct Entry {
    std::uint64_t key;
    Launch launch;
  };
  // In order of key.
  struct Block {
    std::int64_t id = 0;
    std::vector<Entry> entries;
  };
  struct StoredBlock {
    std::uint64_t lowest_key;
    std::uint64_t highest_key;
    std::int64_t earliest_start;
    std::int64_t id;
  };
  class Best;

  static void search(const std::vector<Entry>& sorted, std::uint64_t key, Best& best);
  void index_newest();
  void seal_generation();
  const Block& keep(Block block);
  void store(const Block& block);
  const Block& load(std::int64_t id);

  std::size_t generation_size_;
  // The generation that is being filled, and where in it each key is. While keys only go up, there
  // is no need of that index.
  std::vector<Entry> newest_;
  std::vector<std::uint32_t> earlier_with_key_;
  absl::flat_hash_map<std::uint64_t, std::uint32_t> last_with_key_;
  std::vector<std::vector<StoredBlock>> blocks_by_space_;
  std::vector<Block> in_memory_;  // the most recently used last
  std::size_t entries_in_memory_ = 0;
  std::int64_t block_count_ = 0;
  std::optional<sqlite::Database> file_;
  store::BlobWriter writer_;
  store::BlobReader reader_;
};

}  // namespace prof::drain
