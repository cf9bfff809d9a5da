#pragma once

#include <functional>
#include <memory>
#include <span>

#include "collector/store/live_memory.hpp"
#include "collector/store/site_writer.hpp"
#include "collector/store/store_reader.hpp"

namespace prof::store {

struct StoredIncident {
  std::int64_t sequence;
  std::string kind;
  MemoryRow about;
  std::string args;
};

// Reads one allocator's log. A position is the moment after that many of its events.
class MemoryReader {
 public:
  struct Peak {
    std::uint64_t allocated = 0;
    std::uint64_t reserved = 0;
    std::int64_t position = 0;  // the first at which `allocated` was reached
  };

  // From the index, without reading the chunk.
  struct ChunkPeak {
    std::int64_t position = 0;  // of the chunk
    std::int64_t end_ns = 0;
    std::uint64_t allocated = 0;
    std::uint64_t reserved = 0;
  };

  MemoryReader(StoreReader& reader, const AllocatorInfo& info) : reader_(&reader), info_(&info) {}

  [[nodiscard]] StoreReader& store() const { return *reader_; }
  [[nodiscard]] const AllocatorInfo& info() const { return *info_; }

  // After the events that are earlier than `time`.
  std::int64_t position_at(std::int64_t time);
  // From `first` on, to `last` or the end of a chunk. Valid until the next call of any kind.
  std::span<const MemoryRow> rows(std::int64_t first, std::int64_t last);
  void for_each_batch(std::int64_t first, std::int64_t last,
                      const std::function<void(std::span<const MemoryRow>)>& visit);

  MemoryTotals totals_at(std::int64_t position);
  SiteTotals sites_at(std::int64_t position);
  // The same, from the totals at `known`, where those are nearer than any that are stored.
  SiteTotals sites_at(std::int64_t position, SiteTotals sites, std::int64_t known);
  LiveMemory live_at(std::int64_t position);
  // Over the positions from `first` to `last`, both included.
  Peak peak(std::int64_t first, std::int64_t last);
  // Of the chunks that have events from `first` up to `last`.
  std::vector<ChunkPeak> chunk_peaks(std::int64_t first, std::int64_t last);

  void for_each_incident(TimeRange range, const std::function<void(const StoredIncident&)>& visit);

  // Throws if the log is damaged.
  void check();

 private:
  struct MemoryChunk {
    std::int64_t position = -1;
    Fields fields = Fields::All;
    MemoryTotals totals_before;
    std::vector<MemoryRow> rows;
  };

  const MemoryChunk& load(std::int64_t chunk, Fields fields = Fields::All);
  void raise_to_peak(std::int64_t first, std::int64_t last, Peak& peak);

  StoreReader* reader_;
  const AllocatorInfo* info_;
  MemoryChunk chunk_;
};

SiteNode read_site_node(StoreReader& reader, SiteId site);
FrameNode read_frame_node(StoreReader& reader, FrameId frame);
Site read_site(StoreReader& reader, SiteId site);
// Empty for none.
std::string read_label(StoreReader& reader, LabelId label);

// Maps the nodes of a stored tree to those of another, whose root is Node{}. Each is read once.
template <class Node, class Id, class Stored, Stored (*kRead)(StoreReader&, Id)>
class TreeTranslator {
 public:
  using Child = std::function<Node(Node parent, const Stored&)>;

  TreeTranslator(StoreReader& reader, Child child) : reader_(reader), child_(std::move(child)) {}

  Node operator()(Id id) {
    std::vector<std::pair<Id, Stored>> missing;
    for (; !known_.contains(id); id = missing.back().second.parent)
      missing.emplace_back(id, kRead(reader_, id));
    Node node = known_[id];
    for (; !missing.empty(); missing.pop_back())
      known_[missing.back().first] = node = child_(node, missing.back().second);
    return node;
  }

 private:
  StoreReader& reader_;
  Child child_;
  absl::flat_hash_map<Id, Node> known_{{Id{}, Node{}}};
};

template <class Node>
using SiteTranslator = TreeTranslator<Node, SiteId, SiteNode, read_site_node>;
template <class Node>
using FrameTranslator = TreeTranslator<Node, FrameId, FrameNode, read_frame_node>;

}  // namespace prof::store
