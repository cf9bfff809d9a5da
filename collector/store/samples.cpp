#include "collector/store/samples.hpp"

#include <algorithm>

#include "collector/store/store_reader.hpp"

namespace prof::store {

void SampleWriter::add(const SampleRow& sample) {
  // It forgets with each chunk, which bounds it.
  if (tracks_.insert(sample.track).second)
    database_.run("INSERT OR IGNORE INTO sampled_track VALUES(?)", sample.track);
  rows_.push_back(sample);
  if (rows_.size() < kChunkRows) return;
  flush();
  rows_.clear();
  tracks_.clear();
  flushed_ = 0;
  ++chunks_;
}

void SampleWriter::flush() {
  if (std::exchange(flushed_, rows_.size()) == rows_.size()) return;
  blobs_.put_number(rows_.size());
  blobs_.put_number(static_cast<std::uint64_t>(rows_[0].time));
  blobs_.put_column(rows_.size() - 1,
                    [this](std::size_t i) { return rows_[i + 1].time - rows_[i].time; });
  blobs_.put_column(rows_.size(), [this](std::size_t i) { return rows_[i].track; });
  blobs_.put_column(rows_.size(), [this](std::size_t i) { return rows_[i].stack; });
  const auto [first, last] = std::ranges::minmax(rows_, {}, &SampleRow::time);
  database_.run("REPLACE INTO sample_chunk VALUES(?, ?, ?, ?, ?)", chunks_, rows_.size(),
                first.time, last.time, sqlite::Blob{blobs_.finish()});
}

bool SampleScan::next_chunk() {
  sqlite::Rows row = reader_.database().query(
      "SELECT position, data FROM sample_chunk WHERE position > ? AND position <= ?"
      " AND end_ns >= ? AND start_ns < ? ORDER BY position LIMIT 1",
      chunk_, reader_.state().samples / std::int64_t{kChunkRows}, range_.start_ns, range_.end_ns);
  if (!row.next()) return false;
  if (row.integer(0) <= chunk_ ||
      row.integer(0) > reader_.state().samples / std::int64_t{kChunkRows})
    reader_.throw_corrupt("the list of samples is damaged");
  chunk_ = row.integer(0);
  reader_.decode([&] {
    BlobReader& blobs = reader_.blobs();
    blobs.open(row.bytes(1));
    rows_.resize(blobs.get_count(kChunkRows));
    if (rows_.empty()) throw Corrupt("a chunk of samples is empty");
    std::uint64_t time = 0;
    const auto advance = [&](std::size_t i, std::uint64_t change) {
      time += change;
      if (time >= kMaxTimeNs) throw Corrupt("a sample has an impossible time");
      rows_[i].time = static_cast<std::int64_t>(time);
    };
    advance(0, blobs.get_number());
    blobs.get_column(rows_.size() - 1,
                     [&](std::size_t i, std::uint64_t change) { advance(i + 1, change); });
    blobs.get_column(rows_.size(), [this](std::size_t i, std::uint64_t track) {
      rows_[i].track = static_cast<TrackId>(track);
    });
    blobs.get_column(rows_.size(), [this](std::size_t i, std::uint64_t stack) {
      rows_[i].stack = static_cast<FrameId>(stack);
    });
  });
  index_ = 0;
  return true;
}

bool SampleScan::next() {
  do {
    if (++index_ >= rows_.size() && !next_chunk()) return false;
    // The last chunk is written again as it fills.
    if (position() >= reader_.state().samples) return false;
  } while (!range_.overlaps(row().time, row().time));
  return true;
}

std::vector<TrackId> read_sampled_tracks(const sqlite::Database& database) {
  std::vector<TrackId> tracks;
  for (sqlite::Rows row = database.query("SELECT track FROM sampled_track ORDER BY 1"); row.next();)
    tracks.push_back(row.as<TrackId>(0));
  return tracks;
}

std::int64_t count_samples(const sqlite::Database& database) {
  sqlite::Rows row =
      database.query("SELECT position, count FROM sample_chunk ORDER BY position DESC LIMIT 1");
  if (!row.next()) return 0;
  return static_cast<std::int64_t>(row.as<std::uint32_t>(0) * kChunkRows +
                                   std::min(row.as<std::uint64_t>(1), kChunkRows));
}

}  // namespace prof::store
