#include "collector/store/memory_writer.hpp"

#include "collector/base/text.hpp"

namespace prof::store {
namespace {

// Both are spaced in proportion to their size, so they add a fixed share to the log, and a reader
// replays no more than a fixed multiple of what it loads.
constexpr std::size_t kEventsPerSite = 16;
constexpr std::size_t kEventsPerLiveRow = 3;
constexpr std::size_t kWideSpacing = 5;
constexpr std::size_t kMinEventsPerCheckpoint = 8 * kChunkRows;

std::int64_t stored(std::uint64_t bytes) {
  return static_cast<std::int64_t>(std::min<std::uint64_t>(bytes, INT64_MAX));
}

}  // namespace

MemoryTotals MemoryWriter::write_chunk() {
  MemoryTotals totals = totals_;
  std::uint64_t peak_allocated = 0;
  std::uint64_t peak_reserved = 0;
  for (const MemoryRow& row : rows_) {
    totals.apply(row);
    peak_allocated = std::max(peak_allocated, totals.allocated);
    peak_reserved = std::max(peak_reserved, totals.reserved());
  }
  BlobWriter& blobs = store_.blobs();
  for (const std::uint64_t total :
       {totals_.allocated, totals_.in_segments, totals_.allocations, totals_.frees}) {
    blobs.put_number(total);
  }
  put_rows(blobs, rows_);
  const sqlite::Blob data = store_.counted(blobs.finish());
  store_.database().run("REPLACE INTO memory_chunk VALUES(?, ?, ?, ?, ?, ?)", info_.id, chunks_,
                        rows_.back().time, stored(peak_allocated), stored(peak_reserved), data);
  return totals;
}

bool MemoryWriter::seal(std::size_t live_rows) {
  totals_ = write_chunk();
  sites_.apply(rows_);
  rows_.clear();
  ++chunks_;
  events_since_sites_ += kChunkRows;
  if (events_since_sites_ >= kEventsPerSite * sites_.by_site().size()) {
    events_since_sites_ = 0;
    store_.database().run("INSERT INTO memory_sites VALUES(?, ?, ?)", info_.id, chunks_,
                          store_.counted(sites_.encode(store_.blobs())));
  }
  return (events_since_checkpoint_ += kChunkRows) >=
         std::max(kMinEventsPerCheckpoint, checkpoint_spacing_ * kEventsPerLiveRow * live_rows);
}

void MemoryWriter::space_checkpoints_widely() { checkpoint_spacing_ = kWideSpacing; }

void MemoryWriter::write_checkpoint(const std::function<void(const RowVisitor&)>& for_each_live) {
  events_since_checkpoint_ = 0;
  std::int64_t page = 0;
  const auto write_page = [&] {
    std::optional<sqlite::Blob> data;
    if (!rows_.empty()) {
      put_rows(store_.blobs(), rows_);
      data = store_.counted(store_.blobs().finish());
    }
    store_.database().run("INSERT INTO memory_checkpoint VALUES(?, ?, ?, ?)", info_.id, chunks_,
                          page++, data);
    rows_.clear();
  };
  for_each_live([&](const MemoryRow& row) {
    if (rows_.size() == kChunkRows) write_page();
    rows_.push_back(row);
  });
  write_page();
}

void MemoryWriter::add_incident(std::string_view kind, const MemoryRow& about,
                                std::string_view args) {
  store_.database().run("INSERT INTO memory_incident VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                        info_.id, events(), advance(about.time), kind, about.origin.track,
                        about.origin.span, about.origin.site, about.address, about.bytes, args);
}

void MemoryWriter::flush() {
  if (std::exchange(info_.events, events()) != events()) {
    if (!rows_.empty()) write_chunk();
  } else if (is_info_stored_) {
    return;
  }
  is_info_stored_ = true;
  store_.database().run("REPLACE INTO allocator VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                        info_.id, info_.process, to_utf8(info_.name), to_utf8(info_.place),
                        info_.is_driver, info_.capacity_bytes, info_.offloaded_bytes,
                        info_.warm_up_end_ns, info_.destroyed_ns, info_.events, info_.failures,
                        info_.anomalies, info_.sample_bytes);
}

}  // namespace prof::store
