#pragma once

#include <absl/container/flat_hash_set.h>

#include "collector/nodes/page.hpp"
#include "collector/store/cache.hpp"
#include "collector/store/memory_reader.hpp"

namespace prof::nodes {

// Finds device work by its launch, and memory events by their scope. Both are stored by time, apart
// from their parents. One pass over a process's notes which pages have children of which ids, in a
// few words for each page, and the pages are read again as they are needed.
class DistantChildren {
 public:
  // A page that has children of parents from `lowest` to `highest`, all in one block of ids.
  struct Candidate {
    std::uint64_t lowest;
    std::uint64_t highest;
    std::uint32_t page;
    NodeType type;
  };

  // Stands for the parent of a track's memory events that are in no scope.
  static std::uint64_t root_of(TrackId track) {
    return std::uint64_t{1} << 62 | std::uint64_t{store::number(track)} * store::kChunkRows;
  }

  explicit DistantChildren(const trace::View& view) : view_(view) {}

  // For the parents in the same block of ids as this one.
  std::vector<Candidate> candidates(ProcessId process, std::uint64_t parent);
  // The same for the memory events of all processes that are in no scope.
  std::vector<Candidate> roots();
  // Valid until the next call.
  const PagePtr& page(std::uint32_t number);

 private:
  struct Source {
    store::LaneInfo lane{};
    const AllocatorInfo* allocator = nullptr;
    std::int64_t position = 0;  // of a chunk, or of the first event
    std::int64_t last = 0;
    Levels before{};
  };
  struct Cached {
    std::uint32_t number;
    PagePtr page;

    [[nodiscard]] bool holds(std::uint32_t wanted) const { return wanted == number; }
  };

  void index(ProcessId process);
  void index_memory(const AllocatorInfo& allocator);
  void add(const Source& source, const trace::Slice& work,
           std::span<const store::MemoryRow> events);
  PagePtr load_with_links(std::uint32_t number);
  PagePtr load(const Source& source);

  const trace::View& view_;
  absl::flat_hash_set<ProcessId> indexed_;
  std::vector<Source> sources_;
  // The latest one, for the sake of its buffers.
  std::optional<store::MemoryReader> log_;
  absl::flat_hash_map<std::uint64_t, std::vector<Candidate>> by_block_;
  std::array<Cached, 2> latest_{};  // of work, and of memory events
  store::PageCache<std::uint32_t, Cached> pages_{48 << 20};
};

}  // namespace prof::nodes
