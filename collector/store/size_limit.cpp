#include "collector/store/size_limit.hpp"

#include <algorithm>

namespace prof::store {
namespace {

std::int64_t first_number(sqlite::Rows&& row) { return row.next() ? row.integer(0) : 0; }

template <class Id>
std::vector<Id> all_ids(sqlite::Rows&& row) {
  std::vector<Id> ids;
  while (row.next()) ids.push_back(row.as<Id>(0));
  return ids;
}

}  // namespace

bool SizeLimit::note_use(TrackId track, std::int64_t time) {
  const auto [entry, is_new] = last_uses_.try_emplace(track, time);
  entry->second = std::max(entry->second, time);
  return !is_new;
}

std::int64_t SizeLimit::used_bytes() const {
  return (first_number(database_.query("PRAGMA page_count")) -
          first_number(database_.query("PRAGMA freelist_count"))) *
         first_number(database_.query("PRAGMA page_size"));
}

bool SizeLimit::enforce(std::int64_t settled, const std::function<bool(TrackId)>& is_open) {
  // Room for what comes until the next commit, here and in the write-ahead log.
  const std::int64_t most = bytes_ - std::max<std::int64_t>(bytes_ / 8, 3'000'000);
  const std::int64_t growth = used_bytes() - used_at_last_mark_;
  if (growth >= bytes_ / 128) {
    marks_.push_back({.time = settled, .growth = growth});
    used_at_last_mark_ += growth;
  }
  for (std::int64_t used = used_bytes(); used > most; used = used_bytes()) {
    if (horizon_ > 0) {
      drop_events();
      drop_memory_events();
      drop_sources(is_open);
    }
    drop_artifacts();
    used_at_last_mark_ -= used - used_bytes();
    if (marks_.empty() || marks_.front().time >= settled) break;
    move_horizon();
  }
  return used_bytes() <= bytes_;
}

void SizeLimit::move_horizon() {
  if (horizon_ == 0) lanes_.drop_totals();
  std::int64_t passed = 0;
  do {
    passed += marks_.front().growth;
    horizon_ = std::max({horizon_, marks_.front().time, std::int64_t{1}});
    marks_.pop_front();
  } while (passed < bytes_ / 16 && marks_.size() > 1);
}

void SizeLimit::drop_events() {
  lanes_.seal_before(horizon_);
  database_.run("DELETE FROM chunk_data WHERE id IN (SELECT data FROM chunk WHERE end_ns < ?)",
                horizon_);
  database_.run("DELETE FROM chunk WHERE end_ns < ?", horizon_);
  static_assert(kZoomFanOutBits == 4);
  database_.run(
      "DELETE FROM zoom WHERE rowid IN (SELECT rowid FROM zoom z WHERE NOT EXISTS ("
      "SELECT 1 FROM chunk c WHERE c.lane = z.lane AND c.position < (z.position + 1) << 4 * "
      "z.level))");
  // The plus takes away the type of an id, which would keep SQLite from using the index.
  for (const LaneId lane :
       all_ids<LaneId>(database_.query("SELECT id FROM lane WHERE NOT EXISTS (SELECT 1 FROM chunk "
                                       "WHERE chunk.lane = +lane.id)"))) {
    if (!lanes_.is_open(lane)) database_.run("DELETE FROM lane WHERE id = ?", lane);
  }
  database_.run(
      "DELETE FROM sample_chunk WHERE end_ns < ? AND position < (SELECT max(position) FROM "
      "sample_chunk)",
      horizon_);
  database_.run("DELETE FROM loss WHERE time_ns < ?", horizon_);
}

// A reader starts from the last checkpoint, and the last totals by site, that come before its
// window.
void SizeLimit::drop_memory_events() {
  for (const std::int64_t allocator :
       all_ids<std::int64_t>(database_.query("SELECT id FROM allocator"))) {
    const std::int64_t needed = first_number(
        database_.query("SELECT max(position) FROM memory_chunk WHERE allocator = ? AND end_ns < ?",
                        allocator, horizon_));
    const std::int64_t checkpoint = first_number(database_.query(
        "SELECT max(position) FROM memory_checkpoint WHERE allocator = ? AND position <= ?",
        allocator, needed));
    const std::int64_t sites = first_number(database_.query(
        "SELECT max(position) FROM memory_sites WHERE allocator = ? AND position <= ?", allocator,
        needed));
    database_.run("DELETE FROM memory_checkpoint WHERE allocator = ? AND position < ?", allocator,
                  checkpoint);
    database_.run("DELETE FROM memory_sites WHERE allocator = ? AND position < ?", allocator,
                  sites);
    database_.run("DELETE FROM memory_chunk WHERE allocator = ? AND position < ?", allocator,
                  std::min(checkpoint, sites));
  }
  database_.run("DELETE FROM memory_incident WHERE time_ns < ?", horizon_);
}

// Threads, processes and allocators that were gone before the horizon.
void SizeLimit::drop_sources(const std::function<bool(TrackId)>& is_open) {
  absl::erase_if(last_uses_, [&](const auto& use) {
    if (use.second >= horizon_ || is_open(use.first)) return false;
    database_.run("DELETE FROM track WHERE id = ?", use.first);
    database_.run("DELETE FROM sampled_track WHERE track = ?", use.first);
    return true;
  });
  std::erase_if(exits_, [&](const auto& exit) {
    if (exit.first >= horizon_) return false;
    for (const char* sql :
         {"DELETE FROM process WHERE id = ?", "DELETE FROM device WHERE process = ?",
          "DELETE FROM allocator WHERE process = ?", "DELETE FROM kernel_group WHERE process = ?"})
      database_.run(sql, exit.second);
    return true;
  });
  database_.run("DELETE FROM allocator WHERE destroyed_ns < ?", horizon_);
  database_.script(
      "DELETE FROM memory_chunk WHERE allocator NOT IN (SELECT id FROM allocator) AND end_ns < " +
      std::to_string(horizon_) +
      "; DELETE FROM memory_sites WHERE allocator NOT IN (SELECT allocator FROM memory_chunk);"
      "DELETE FROM memory_checkpoint WHERE allocator NOT IN (SELECT allocator FROM memory_chunk)");
}

// The latest stay.
void SizeLimit::drop_artifacts() {
  constexpr int kRowBytes = 200;
  database_.run(
      "DELETE FROM kernel_group WHERE id IN (SELECT id FROM (SELECT id, sum(? + "
      "ifnull(length(kernels), 0) +"
      " (SELECT total(? + length(data)) FROM artifact WHERE kernel_group = +g.id)) OVER (ORDER BY "
      "id DESC) AS bytes"
      " FROM kernel_group g) WHERE bytes > ?)",
      kRowBytes, kRowBytes, share());
  database_.run("DELETE FROM artifact WHERE kernel_group NOT IN (SELECT id FROM kernel_group)");
}

}  // namespace prof::store
