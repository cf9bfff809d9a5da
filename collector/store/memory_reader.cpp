#include "collector/store/memory_reader.hpp"

#include "collector/store/sources.hpp"

namespace prof::store {
namespace {

constexpr auto kRows = static_cast<std::int64_t>(kChunkRows);

void read_rows(StoreReader& reader, AllocatorId allocator, std::vector<MemoryRow>& rows,
               Fields fields) {
  get_rows(reader.blobs(), rows, fields);
  if (auto translation = Translation::of(reader.database(), reader.blobs(), allocator))
    translation->apply(rows, fields);
}

}  // namespace

// The last chunk is written again as it fills, so it may have more than this reader is to see.
const MemoryReader::MemoryChunk& MemoryReader::load(std::int64_t chunk, Fields fields) {
  if (chunk_.position == chunk && (chunk_.fields == Fields::All || fields != Fields::All))
    return chunk_;
  chunk_.position = -1;
  sqlite::Rows row = reader_->database().query(
      "SELECT data FROM memory_chunk WHERE allocator = ? AND position = ?", info_->id, chunk);
  if (!row.next()) reader_->throw_corrupt("a chunk of memory events is missing");
  reader_->decode([&] {
    BlobReader& blobs = reader_->blobs();
    blobs.open(row.bytes(0));
    MemoryTotals& totals = chunk_.totals_before;
    for (std::uint64_t* total :
         {&totals.allocated, &totals.in_segments, &totals.allocations, &totals.frees}) {
      *total = blobs.get_number();
    }
    read_rows(*reader_, info_->id, chunk_.rows, fields);
  });
  const std::int64_t count = std::min(kRows, info_->events - chunk * kRows);
  if (count <= 0 || std::ssize(chunk_.rows) < count)
    reader_->throw_corrupt("a chunk of memory events does not match the index");
  chunk_.rows.resize(static_cast<std::size_t>(count));
  chunk_.position = chunk;
  chunk_.fields = fields;
  return chunk_;
}

std::int64_t MemoryReader::position_at(std::int64_t time) {
  std::int64_t chunk = 0;
  {
    sqlite::Rows row = reader_->database().query(
        "SELECT position FROM memory_chunk WHERE allocator = ? AND end_ns >= ?"
        " ORDER BY end_ns, position LIMIT 1",
        info_->id, time);
    if (!row.next() || row.as<std::uint64_t>(0) >= (info_->events + kChunkRows - 1) / kChunkRows)
      return info_->events;
    chunk = row.integer(0);
  }
  const std::vector<MemoryRow>& rows = load(chunk).rows;
  return chunk * kRows +
         (std::ranges::lower_bound(rows, time, {}, &MemoryRow::time) - rows.begin());
}

std::span<const MemoryRow> MemoryReader::rows(std::int64_t first, std::int64_t last) {
  if (first >= std::min(last, info_->events)) return {};
  const std::span<const MemoryRow> rest =
      std::span(load(first / kRows).rows).subspan(static_cast<std::size_t>(first % kRows));
  return rest.first(std::min(rest.size(), static_cast<std::size_t>(last - first)));
}

void MemoryReader::for_each_batch(std::int64_t first, std::int64_t last,
                                  const std::function<void(std::span<const MemoryRow>)>& visit) {
  for (std::span<const MemoryRow> batch; !(batch = rows(first, last)).empty();
       first += std::ssize(batch)) {
    visit(batch);
  }
}

MemoryTotals MemoryReader::totals_at(std::int64_t position) {
  if (position == 0) return {};
  const std::int64_t chunk = std::min(position, info_->events - 1) / kRows;
  MemoryTotals totals = load(chunk).totals_before;
  for (const MemoryRow& row : rows(chunk * kRows, position)) totals.apply(row);
  return totals;
}

SiteTotals MemoryReader::sites_at(std::int64_t position) { return sites_at(position, {}, 0); }

SiteTotals MemoryReader::sites_at(std::int64_t position, SiteTotals sites, std::int64_t known) {
  if (known > position) return sites_at(position);
  std::int64_t first = known;
  // Stored totals cost about as much to load as this many events for each site do to add.
  constexpr std::int64_t kEventsPerSite = 2;
  const std::int64_t worth_from = known + kEventsPerSite * std::ssize(sites.by_site());
  if (sqlite::Rows row = reader_->database().query(
          "SELECT position, data FROM memory_sites WHERE allocator = ? AND position BETWEEN ? AND ?"
          " ORDER BY position DESC LIMIT 1",
          info_->id, worth_from / kRows + 1, position / kRows);
      row.next()) {
    first = row.integer(0) * kRows;
    sites = reader_->decode([&] { return SiteTotals::decode(reader_->blobs(), row.bytes(1)); });
  }
  // The last chunk is loaded whole, since callers go on to ask about that position.
  for (; first / kRows < std::min(position, info_->events) / kRows;
       first += kRows - first % kRows) {
    sites.apply(std::span(load(first / kRows, Fields::OfSites).rows)
                    .subspan(static_cast<std::size_t>(first % kRows)));
  }
  sites.apply(rows(first, position));
  return sites;
}

LiveMemory MemoryReader::live_at(std::int64_t position) {
  const sqlite::Database& database = reader_->database();
  LiveMemory live;
  std::int64_t chunk = 0;
  if (sqlite::Rows row = database.query(
          "SELECT position, page FROM memory_checkpoint WHERE allocator = ? AND position BETWEEN 0"
          " AND ? ORDER BY position DESC, page DESC LIMIT 1",
          info_->id, position / kRows);
      row.next()) {
    constexpr std::size_t kMaxPagesTrusted = 1024;
    chunk = row.integer(0);
    live.reserve((std::min(row.as<std::size_t>(1), kMaxPagesTrusted) + 1) * kChunkRows);
  }
  std::vector<MemoryRow> rows;
  for (sqlite::Rows page =
           database.query("SELECT data FROM memory_checkpoint WHERE allocator = ? AND position = ?"
                          " AND data IS NOT NULL ORDER BY page",
                          info_->id, chunk);
       page.next();) {
    reader_->decode([&] {
      reader_->blobs().open(page.bytes(0));
      read_rows(*reader_, info_->id, rows, Fields::All);
    });
    live.apply(rows);
  }
  for_each_batch(chunk * kRows, position,
                 [&](std::span<const MemoryRow> batch) { live.apply(batch); });
  return live;
}

// Within one chunk.
void MemoryReader::raise_to_peak(std::int64_t first, std::int64_t last, Peak& peak) {
  if (first >= last) return;
  MemoryTotals totals = totals_at(first);
  for (const MemoryRow& row : rows(first, last)) {
    totals.apply(row);
    ++first;
    peak.reserved = std::max(peak.reserved, totals.reserved());
    if (totals.allocated <= peak.allocated) continue;
    peak.allocated = totals.allocated;
    peak.position = first;
  }
}

std::vector<MemoryReader::ChunkPeak> MemoryReader::chunk_peaks(std::int64_t first,
                                                               std::int64_t last) {
  std::vector<ChunkPeak> peaks;
  if (first >= last) return peaks;
  for (sqlite::Rows row = reader_->database().query(
           "SELECT position, end_ns, peak_allocated, peak_reserved FROM memory_chunk"
           " INDEXED BY memory_peak WHERE allocator = ? AND position BETWEEN ? AND ?"
           " ORDER BY position",
           info_->id, first / kRows, (last - 1) / kRows);
       row.next();) {
    peaks.push_back({.position = std::clamp(row.integer(0), first / kRows, (last - 1) / kRows),
                     .end_ns = std::clamp<std::int64_t>(row.integer(1), 0, kMaxTimeNs),
                     .allocated = row.as<std::uint64_t>(2),
                     .reserved = row.as<std::uint64_t>(3)});
  }
  return peaks;
}

MemoryReader::Peak MemoryReader::peak(std::int64_t first, std::int64_t last) {
  const MemoryTotals start = totals_at(first);
  Peak peak{.allocated = start.allocated, .reserved = start.reserved(), .position = first};
  const std::int64_t first_whole = std::min(last, (first + kRows - 1) / kRows * kRows);
  const std::int64_t last_whole = std::max(first_whole, last / kRows * kRows);
  raise_to_peak(first, first_whole, peak);

  std::optional<std::int64_t> highest;
  std::uint64_t highest_bytes = peak.allocated;
  for (const ChunkPeak& chunk : chunk_peaks(first_whole, last_whole)) {
    peak.reserved = std::max(peak.reserved, chunk.reserved);
    if (chunk.allocated <= highest_bytes) continue;
    highest_bytes = chunk.allocated;
    highest = chunk.position;
  }
  if (highest) raise_to_peak(*highest * kRows, (*highest + 1) * kRows, peak);
  raise_to_peak(last_whole, last, peak);
  return peak;
}

// A page at a time, so that `visit` can read the trace and holds no transaction open.
void MemoryReader::for_each_incident(TimeRange range,
                                     const std::function<void(const StoredIncident&)>& visit) {
  for (std::int64_t after = 0;;) {
    std::vector<StoredIncident> page;
    for (sqlite::Rows row = reader_->database().query(
             "SELECT rowid, sequence, kind, time_ns, address, bytes, span, site, track, args"
             " FROM memory_incident WHERE allocator = ? AND rowid > ? AND time_ns >= ? AND"
             " time_ns < ? ORDER BY rowid LIMIT 1024",
             info_->id, after, std::max<std::int64_t>(range.start_ns, 0),
             std::min(range.end_ns, reader_->state().end_ns + 1));
         row.next();) {
      if (row.integer(0) <= after) reader_->throw_corrupt("the list of incidents is damaged");
      after = row.integer(0);
      page.push_back(
          {.sequence = std::clamp<std::int64_t>(row.integer(1), 0, info_->events),
           .kind = row.text(2),
           .about = {.time = row.integer(3),
                     .address = row.as<std::uint64_t>(4),
                     .bytes = row.as<std::uint64_t>(5),
                     .origin = {row.as<SpanId>(6), row.as<SiteId>(7), row.as<TrackId>(8)}},
           .args = row.text(9)});
    }
    if (page.empty()) return;
    std::ranges::for_each(page, visit);
  }
}

void MemoryReader::check() {
  const std::int64_t first =
      reader_->state().is_trimmed() ? position_at(reader_->state().start_ns) / kRows * kRows : 0;
  MemoryTotals totals = totals_at(first);
  for_each_batch(first, info_->events, [&](std::span<const MemoryRow> batch) {
    if (totals.allocated != chunk_.totals_before.allocated)
      reader_->throw_corrupt("its memory events do not add up");
    for (const MemoryRow& row : batch) totals.apply(row);
  });
}

SiteNode read_site_node(StoreReader& reader, SiteId site) {
  sqlite::Rows row =
      reader.database().query("SELECT parent, name, is_tag, stack FROM site WHERE id = ?", site);
  if (!row.next() || row.as<SiteId>(0) >= site)
    reader.throw_corrupt("the list of sites is damaged");
  return {.parent = row.as<SiteId>(0),
          .name = row.as<NameId>(1),
          .is_tag = row.as<bool>(2),
          .stack = row.as<FrameId>(3)};
}

FrameNode read_frame_node(StoreReader& reader, FrameId frame) { return reader.frame(frame); }

Site read_site(StoreReader& reader, SiteId site) {
  return describe_site(
      site, [&](SiteId id) { return read_site_node(reader, id); },
      [&](FrameId id) { return read_frame_node(reader, id); },
      [&](LabelId label) { return read_label(reader, label); });
}

std::string read_label(StoreReader& reader, LabelId label) {
  if (label == LabelId{}) return {};
  return std::string((*reader.name_page(name_of(label)))[name_of(label)].text);
}

}  // namespace prof::store
