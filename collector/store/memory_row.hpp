// The one shape in which memory events, live blocks and segments are stored.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <prof/memory_types.h>
#include <prof/memory_model.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "collector/store/blob.hpp"
#include "collector/store/row.hpp"

namespace prof::store {

// A node of a tree of scope names, with a tag as a last step. 0 is the root: no scope.
enum class SiteId : std::uint32_t {};

// A tag or a pool: 1 + a NameId, or 0 for none.
enum class LabelId : std::uint32_t {};
constexpr LabelId label_of(NameId name) { return LabelId{number(name) + 1}; }
constexpr NameId name_of(LabelId label) { return NameId{number(label) - 1}; }

// A MemoryEventType, or one half of a change to a block's tag or mobility.
enum class MemoryOp : std::uint8_t { Allocate, Free, Reserve, Release, Failure, Disown, Own };

// Of a block or a segment that stands for memory of which a trace knows only the total.
constexpr std::uint64_t kNoAddress = UINT64_MAX;

// Where the program was.
struct Origin {
  SpanId span{};
  SiteId site{};
  TrackId track{};
};

// A live block is its Allocate row, and a segment a Reserve row with its whole size. The site of a
// Free or a Disown is the block's, so that totals by site need no table of blocks.
struct MemoryRow {
  static constexpr unsigned kMobilityMask = 3;
  static constexpr unsigned kListed = 4;  // it was made earlier, unseen
  // It stands for several blocks of its requested size, and `bytes` are those of all.
  static constexpr unsigned kSampled = 8;
  static constexpr unsigned kTemporary = 16;  // of a Free: no allocation came after its block's

  std::int64_t time = 0;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::uint64_t stream = 0;
  Origin origin{};
  std::uint32_t padding = 0;  // the bytes above those requested
  LabelId label{};
  MemoryOp op{};
  std::uint8_t flags = 0;
  std::array<std::uint8_t, 6> unused{};  // so that every bit has a value

  // Field by field: copying a row that was just put together would stall the processor.
  [[gnu::always_inline]] void set_to_allocation(const MemoryRow& block, std::int64_t at,
                                                SiteId site) {
    time = at;
    address = block.address;
    bytes = block.bytes;
    stream = block.stream;
    origin = {.span = block.origin.span, .site = site, .track = block.origin.track};
    padding = block.padding;
    label = block.label;
    op = MemoryOp::Allocate;
    flags = block.flags;
  }

  [[nodiscard]] std::uint64_t requested_bytes() const {
    return bytes - std::min<std::uint64_t>(bytes, padding);
  }
  [[nodiscard]] std::uint64_t blocks() const {
    if ((flags & kSampled) == 0) [[likely]]
      return 1;
    return bytes / std::max<std::uint64_t>(requested_bytes(), 1);
  }
  [[nodiscard]] prof_mobility mobility() const {
    return static_cast<prof_mobility>(std::min<unsigned>(flags & kMobilityMask, PROF_EXEMPT));
  }
  // What it does to its site's live blocks: 1, 0, or -1 as it wraps.
  [[nodiscard]] std::uint64_t live_sign() const {
    static constexpr std::array<std::uint64_t, 8> kSigns{1, UINT64_MAX, 0, 0, 0, UINT64_MAX, 1, 0};
    return kSigns[number(op)];
  }
  [[nodiscard]] bool is_new_allocation() const {
    return op == MemoryOp::Allocate && (flags & kListed) == 0;
  }
};
static_assert(sizeof(MemoryRow) == 64);

void put_rows(BlobWriter& writer, std::span<const MemoryRow> rows);
// With OfSites, only the fields that SiteTotals reads are filled in.
enum class Fields : std::uint8_t { All, OfSites };
void get_rows(BlobReader& reader, std::vector<MemoryRow>& rows, Fields fields = Fields::All);

// What the events up to some point add up to.
struct MemoryTotals {
  std::uint64_t allocated = 0;
  std::uint64_t in_segments = 0;
  std::uint64_t allocations = 0;
  std::uint64_t frees = 0;

  [[nodiscard]] std::uint64_t reserved() const { return std::max(allocated, in_segments); }

  // Without branches: which comes next is a coin toss.
  void apply(const MemoryRow& row) {
    const auto bytes_if = [&](MemoryOp op) { return row.bytes * (row.op == op ? 1U : 0U); };
    allocated += bytes_if(MemoryOp::Allocate) - bytes_if(MemoryOp::Free);
    in_segments += bytes_if(MemoryOp::Reserve) - bytes_if(MemoryOp::Release);
    allocations += row.blocks() * (row.is_new_allocation() ? 1U : 0U);
    frees += row.blocks() * (row.op == MemoryOp::Free ? 1U : 0U);
  }
};

struct SiteTotal {
  std::uint64_t live_bytes = 0;
  std::uint64_t live_blocks = 0;
  std::uint64_t allocations = 0;  // ever
  std::uint64_t allocated_bytes = 0;
  std::uint64_t temporary = 0;
};

class SiteTotals {
 public:
  using Map = absl::flat_hash_map<SiteId, SiteTotal>;

  [[nodiscard]] const Map& by_site() const { return by_site_; }
  [[nodiscard]] SiteTotal of(SiteId site) const {
    const auto found = by_site_.find(site);
    return found != by_site_.end() ? found->second : SiteTotal{};
  }
  void apply(std::span<const MemoryRow> rows);

  std::string_view encode(BlobWriter& writer) const;
  static SiteTotals decode(BlobReader& reader, std::string_view blob);

 private:
  Map by_site_;
};

}  // namespace prof::store
