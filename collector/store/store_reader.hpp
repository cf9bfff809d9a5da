#pragma once

#include <absl/container/flat_hash_map.h>
#include <prof/memory_model.hpp>

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "collector/base/sqlite.hpp"
#include "collector/store/cache.hpp"
#include "collector/store/frame_page.hpp"
#include "collector/store/name_page.hpp"
#include "collector/store/paths.hpp"
#include "collector/store/totals.hpp"
#include "collector/store/zoom.hpp"

namespace prof::store {

using ChunkPtr = std::shared_ptr<const Chunk>;

struct State {
  bool complete = false;
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
  std::int64_t last_chunk = 0;
  std::uint32_t names = 0;
  std::int64_t tracks = 0;
  Tally tally;
  std::int64_t launch_lag_ns = 0;
  std::int64_t keeps_last = 0;  // bytes
  std::int64_t samples = 0;

  // What is before `start_ns` is then gone in part, and still counts in the tally.
  [[nodiscard]] bool is_trimmed() const { return keeps_last != 0 && start_ns > 0; }
};

// A row with the chunk that keeps it alive.
struct FoundRow {
  ChunkPtr chunk;
  std::size_t index = 0;

  [[nodiscard]] const Row& row() const { return chunk->rows[index]; }
};

// A chunk that has not been decoded yet.
struct ChunkRef {
  LaneId lane{};
  SpanId first_id{};
  std::size_t count = 0;
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
  std::int64_t data = 0;  // 0 in the tail
};

// Reads the events of a trace as of the commit at which it was opened. Sealed chunks never change
// and the tail is loaded at once, so that takes no long transaction. The tail's pieces appear as
// each lane's last chunks.
class StoreReader {
 public:
  // `path` is its name in messages.
  StoreReader(std::filesystem::path path, sqlite::Database database);
  // For another thread, through another connection to the same file. It has smaller caches.
  StoreReader(const StoreReader& first, sqlite::Database database);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const State& state() const { return state_; }
  [[nodiscard]] const sqlite::Database& database() const { return database_; }
  [[noreturn]] void throw_corrupt(std::string_view what) const;

  std::shared_ptr<const NamePage> name_page(NameId id);
  // One for each kind that has this text.
  std::vector<NameId> find_names(const std::string& text);

  FrameNode frame(FrameId id);

  LaneInfo lane(LaneId id);
  // In order of depth.
  std::vector<LaneInfo> lanes_of(TrackId track);
  std::vector<LaneInfo> span_lanes(TrackId track, std::uint32_t depth);
  std::vector<LaneInfo> stream_lanes(ProcessId process);
  std::optional<LaneId> step_lane(ProcessId process);
  // The next few, in order of id. None at the end.
  std::vector<LaneInfo> lanes_after(LaneId id);

  // Positions go from the first up to the second.
  std::int64_t first_chunk(LaneId lane);
  std::int64_t chunk_count(LaneId lane);
  ChunkRef chunk_at(LaneId lane, std::int64_t position);
  // The first position from `first` on whose chunk may have one of `names`, or starts at
  // `before_ns` or later.
  std::int64_t next_with_names(LaneId lane, std::int64_t first, std::span<const NameId> names,
                               std::int64_t before_ns);
  // Only what is read again and again is worth caching: a scan would push all of that out.
  ChunkPtr load(const ChunkRef& ref, bool keep);
  std::optional<FoundRow> find_row(SpanId id);

  // Empty if there is none, or if it is coarser than `max_shift`.
  std::optional<std::vector<Cell>> zoom_summary(LaneId lane, unsigned level, std::int64_t position,
                                                unsigned max_shift);

  // These two read the latest commit.
  void for_each_total(const std::function<void(const NameTotal&)>& visit);
  std::optional<PathTotals> stored_paths();

  void check_all_but_chunks();

  [[nodiscard]] const std::vector<AllocatorInfo>& allocators() const { return allocators_; }
  BlobReader& blobs() { return blobs_; }
  // Adds the file's name to what `decode` throws.
  template <class Decode>
  auto decode(Decode decode) {
    try {
      return decode();
    } catch (const Corrupt& error) {
      throw_corrupt(error.what());
    }
  }

 private:
  ChunkPtr chunk_holding(SpanId id);
  void load_state();
  void load_tails();
  std::int64_t sealed_count(LaneId lane);
  std::vector<LaneInfo> read_lanes(sqlite::Rows& rows) const;

  std::filesystem::path path_;
  sqlite::Database database_;
  BlobReader blobs_;
  State state_;
  std::vector<AllocatorInfo> allocators_;
  absl::flat_hash_map<LaneId, std::vector<std::shared_ptr<Chunk>>> tails_;
  std::map<SpanId, ChunkPtr> tails_by_id_;
  PageCache<SpanId, Chunk> chunks_;
  PageCache<NameId, NamePage> name_pages_;
  PageCache<FrameId, FramePage> frame_pages_;
  std::shared_ptr<const FramePage> last_frame_page_;
  // A join asks the same things for every row.
  Memo<std::string, std::vector<NameId>> found_names_;
  Memo<LaneId, LaneInfo> lanes_;
  Memo<std::pair<TrackId, std::uint32_t>, std::vector<LaneInfo>> span_lanes_;
  Memo<ProcessId, std::vector<LaneInfo>> stream_lanes_;
  Memo<ProcessId, std::optional<LaneId>> step_lanes_;
  Memo<LaneId, std::int64_t> first_chunks_;
  Memo<LaneId, std::int64_t> sealed_counts_;
  Memo<std::pair<LaneId, std::int64_t>, ChunkRef> refs_;
};

}  // namespace prof::store
