// A merged trace holds its inputs' blobs as they were. Each input is a source, whose ids, names and
// times are translated as a blob is read.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "collector/store/clock_map.hpp"
#include "collector/store/frame_page.hpp"
#include "collector/store/zoom.hpp"

namespace prof::store {

// Where a source's ids from 1 to `count` are in the merged trace. Any other becomes 0, for none.
struct IdRange {
  std::uint64_t base = 0;
  std::uint64_t count = 0;

  [[nodiscard]] std::uint64_t end() const { return base + count; }
  template <class Id>
  [[nodiscard]] Id operator()(Id id) const {
    const auto local = static_cast<std::uint64_t>(id);
    return static_cast<Id>(local - 1 < count ? base + local : 0);
  }
};

struct Source {
  std::int64_t id = 0;
  ClockMap clock{};
  IdRange lanes{};
  IdRange spans{};
  IdRange tracks{};
  IdRange allocators{};
  IdRange sites{};
  IdRange frames{};
};

void create_source_tables(const sqlite::Database& database);
// `names` has the merged trace's id for each of the source's.
void add_source(const sqlite::Database& database, BlobWriter& blobs, const Source& source,
                std::span<const NameId> names);

bool is_merged(const sqlite::Database& database);
// The stored totals are then on each source's own clock, and a little off the sums of the spans.
bool has_drifting_source(const sqlite::Database& database);

// A blob of `memory_sites`, with its sites moved into `sites`.
std::string_view move_site_totals(BlobReader& reader, BlobWriter& writer, std::string_view blob,
                                  IdRange sites);
// JSON members, with the times among them on the other clock.
std::string move_times(std::string_view members, std::span<const std::string_view> keys,
                       const ClockMap& clock);

// For one decoded blob. It reads only the names that this has, and uses `blobs` for that.
class Translation {
 public:
  // Empty unless the trace is a merged one.
  static std::optional<Translation> of(const sqlite::Database& database, BlobReader& blobs,
                                       LaneId lane);
  static std::optional<Translation> of(const sqlite::Database& database, BlobReader& blobs,
                                       AllocatorId allocator);
  static std::optional<Translation> of(const sqlite::Database& database, BlobReader& blobs,
                                       FrameId frame);

  void apply(Chunk& chunk);
  void apply(std::span<Cell> cells);
  void apply(std::span<MemoryRow> rows, Fields fields = Fields::All);
  void apply(FramePage& page);

 private:
  Translation(const sqlite::Database& database, BlobReader& blobs, const Source& source)
      : database_(&database), blobs_(&blobs), source_(source) {}
  static std::optional<Translation> find(const sqlite::Database& database, BlobReader& blobs,
                                         const char* sql, std::uint32_t id);

  NameId name(NameId local);
  LabelId label(LabelId local) {
    return local != LabelId{} ? label_of(name(name_of(local))) : local;
  }
  std::span<const NameId> name_page(std::uint32_t page);
  void move_device_times(Chunk& chunk) const;

  const sqlite::Database* database_;
  BlobReader* blobs_;
  Source source_;
  absl::flat_hash_map<std::uint32_t, std::vector<NameId>> name_pages_;
  std::uint32_t last_page_ = UINT32_MAX;
  std::span<const NameId> last_names_;
};

}  // namespace prof::store
