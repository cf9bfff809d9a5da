#include "collector/store/memory_row.hpp"

#include <array>
#include <bit>
#include <cstring>

#include "collector/base/vectorize.hpp"

namespace prof::store {
namespace {

constexpr std::size_t kMaxSites = 1 << 22;
constexpr std::array kSiteSums{&SiteTotal::live_bytes, &SiteTotal::live_blocks,
                               &SiteTotal::allocations, &SiteTotal::allocated_bytes,
                               &SiteTotal::temporary};

// Small either way up or down, so that the high planes stay empty.
std::uint64_t fold(std::uint64_t change) { return change << 1 ^ -(change >> 63); }
std::uint64_t unfold(std::uint64_t folded) { return folded >> 1 ^ -(folded & 1); }

// Each field has the bits that are not the same in all the rows.
PROF_VECTORIZE MemoryRow varying_bits(std::span<const MemoryRow> rows) {
  using Words = std::array<std::uint64_t, sizeof(MemoryRow) / 8>;
  const auto first = std::bit_cast<Words>(rows[0]);
  Words varying{};
  for (const MemoryRow& row : rows) {
    // Word by word: a copy of the whole row goes through the stack, and stalls there.
    for (std::size_t index = 0; index < varying.size(); ++index) {
      std::uint64_t word = 0;
      std::memcpy(&word, reinterpret_cast<const char*>(&row) + index * sizeof word, sizeof word);
      varying[index] |= word ^ first[index];
    }
  }
  return std::bit_cast<MemoryRow>(varying);
}

template <class Get>
void put_changes(BlobWriter& writer, std::span<const MemoryRow> rows, const MemoryRow& varying,
                 Get get) {
  writer.put_number(get(rows[0]));
  if (get(varying) == 0) return writer.put_constant(rows.size() - 1, 0);
  writer.put_column(rows.size() - 1,
                    [&](std::size_t i) { return fold(get(rows[i + 1]) - get(rows[i])); });
}

template <class Set>
void get_changes(BlobReader& reader, std::span<MemoryRow> rows, Fields fields, Set set) {
  std::uint64_t value = reader.get_number();
  if (fields != Fields::All) return reader.skip_column(rows.size() - 1);
  set(rows[0], value);
  reader.get_column(rows.size() - 1, [&](std::size_t i, std::uint64_t change) {
    set(rows[i + 1], value += unfold(change));
  });
}

}  // namespace

void put_rows(BlobWriter& writer, std::span<const MemoryRow> rows) {
  // Most allocators leave several columns unused, and one pass finds them all.
  const MemoryRow varying = varying_bits(rows);
  const auto put = [&](auto get) {
    if (static_cast<std::uint64_t>(get(varying)) == 0)
      return writer.put_constant(rows.size(), static_cast<std::uint64_t>(get(rows[0])));
    writer.put_column(rows.size(), [&](std::size_t i) { return get(rows[i]); });
  };
  writer.put_number(rows.size());
  put_changes(writer, rows, varying,
              [](const MemoryRow& row) { return static_cast<std::uint64_t>(row.time); });
  put_changes(writer, rows, varying, [](const MemoryRow& row) { return number(row.origin.span); });
  put([](const MemoryRow& row) { return row.address; });
  put([](const MemoryRow& row) { return row.bytes; });
  put([](const MemoryRow& row) { return number(row.op) | row.flags << 3; });
  put([](const MemoryRow& row) { return row.origin.site; });
  put([](const MemoryRow& row) { return row.origin.track; });
  put([](const MemoryRow& row) { return row.padding; });
  put([](const MemoryRow& row) { return row.stream; });
  put([](const MemoryRow& row) { return row.label; });
}

void get_rows(BlobReader& reader, std::vector<MemoryRow>& rows, Fields fields) {
  rows.resize(reader.get_count(kChunkRows));
  if (rows.empty()) throw Corrupt("a chunk of memory events is empty");
  const auto get = [&](auto set) {
    reader.get_column(rows.size(),
                      [&](std::size_t i, std::uint64_t value) { set(rows[i], value); });
  };
  const auto get_detail = [&](auto set) {
    fields == Fields::All ? get(set) : reader.skip_column(rows.size());
  };
  using Value = std::uint64_t;
  get_changes(reader, rows, fields, [](MemoryRow& row, Value time) {
    if (time >= kMaxTimeNs) throw Corrupt("a memory event has an impossible time");
    row.time = static_cast<std::int64_t>(time);
  });
  get_changes(reader, rows, fields,
              [](MemoryRow& row, Value span) { row.origin.span = SpanId{span}; });
  get_detail([](MemoryRow& row, Value address) { row.address = address; });
  get([](MemoryRow& row, Value bytes) { row.bytes = bytes; });
  get([](MemoryRow& row, Value bits) {
    row.op = static_cast<MemoryOp>(bits & 7);
    row.flags = static_cast<std::uint8_t>(bits >> 3);
  });
  get([](MemoryRow& row, Value site) { row.origin.site = static_cast<SiteId>(site); });
  get_detail([](MemoryRow& row, Value track) { row.origin.track = static_cast<TrackId>(track); });
  get([](MemoryRow& row, Value padding) { row.padding = static_cast<std::uint32_t>(padding); });
  get_detail([](MemoryRow& row, Value stream) { row.stream = stream; });
  get_detail([](MemoryRow& row, Value label) { row.label = static_cast<LabelId>(label); });
}

void SiteTotals::apply(std::span<const MemoryRow> rows) {
  // Sums for a few sites at a time, which spares the map a search for each row.
  struct Recent {
    SiteId site{};
    bool is_used = false;
    SiteTotal change;
  };
  std::array<Recent, 512> recent{};
  const auto flush = [this](Recent& one) {
    if (!one.is_used) return;
    SiteTotal& total = by_site_[one.site];
    for (const auto sum : kSiteSums) total.*sum += one.change.*sum;
    one = {};
  };
  for (const MemoryRow& row : rows) {
    Recent& one = recent[number(row.origin.site) % recent.size()];
    if (one.site != row.origin.site) [[unlikely]]
      flush(one);
    const std::uint64_t sign = row.live_sign();
    const std::uint64_t is_new = row.is_new_allocation() ? 1 : 0;
    one.site = row.origin.site;
    one.is_used = true;
    one.change.live_bytes += sign * row.bytes;
    one.change.live_blocks += sign * row.blocks();
    one.change.allocations += is_new * row.blocks();
    one.change.allocated_bytes += is_new * row.bytes;
    one.change.temporary += (row.flags & MemoryRow::kTemporary) != 0 ? 1 : 0;
  }
  std::ranges::for_each(recent, flush);
}

std::string_view SiteTotals::encode(BlobWriter& writer) const {
  std::vector<std::pair<SiteId, SiteTotal>> sites(by_site_.begin(), by_site_.end());
  std::ranges::sort(sites, {}, [](const auto& site) { return site.first; });
  writer.put_number(sites.size());
  writer.put_column(sites.size(), [&](std::size_t i) { return sites[i].first; });
  for (const auto sum : kSiteSums)
    writer.put_column(sites.size(), [&](std::size_t i) { return sites[i].second.*sum; });
  return writer.finish();
}

SiteTotals SiteTotals::decode(BlobReader& reader, std::string_view blob) {
  reader.open(blob);
  std::vector<std::pair<SiteId, SiteTotal>> sites(reader.get_count(kMaxSites));
  reader.get_column(sites.size(), [&](std::size_t i, std::uint64_t site) {
    sites[i].first = static_cast<SiteId>(site);
  });
  for (const auto sum : kSiteSums) {
    reader.get_column(sites.size(),
                      [&](std::size_t i, std::uint64_t value) { sites[i].second.*sum = value; });
  }
  SiteTotals totals;
  totals.by_site_.insert(sites.begin(), sites.end());
  return totals;
}

}  // namespace prof::store
