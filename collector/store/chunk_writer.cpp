#include "collector/store/chunk_writer.hpp"

#include <algorithm>

#include "collector/store/chunk_codec.hpp"

namespace prof::store {
namespace {

constexpr std::int64_t kBucketsPerChunk = 48;
constexpr std::int64_t kBucketsPerLevel = 256;
// A smaller chunk is as quick to read as its summary would be.
constexpr std::size_t kMinRowsToSummarize = 512;
constexpr std::int64_t kFanOut = 1 << kZoomFanOutBits;

struct NameFilter {
  std::uint32_t lowest = UINT32_MAX;
  std::uint32_t highest = 0;
  std::uint64_t bits = 0;
};

NameFilter filter_of(std::span<const Row> rows) {
  NameFilter filter;
  for (const Row& row : rows) {
    filter.lowest = std::min(filter.lowest, number(row.name));
    filter.highest = std::max(filter.highest, number(row.name));
    filter.bits |= filter_bit(row.name);
  }
  return filter;
}

}  // namespace

void ChunkWriter::write(const Chunk& chunk, LaneKind kind, std::int64_t position) {
  const std::string_view data = encode_chunk(blobs_, chunk);
  database_.run("INSERT INTO chunk_data VALUES(?, ?)", ++last_chunk_, sqlite::Blob{data});
  bytes_written_ += std::ssize(data);

  const NameFilter names = filter_of(chunk.rows);
  const std::int64_t start = chunk.rows.front().start;
  const std::int64_t end = chunk.rows.back().end;
  database_.run("INSERT INTO chunk VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", chunk.lane, position,
                chunk.first_id, chunk.rows.size(), start, end, last_chunk_, names.lowest,
                names.highest, names.bits);

  if (chunk.rows.size() >= kMinRowsToSummarize) {
    Fold fold(Fold::shift_for(end - start, kBucketsPerChunk));
    fold.add(chunk, kind, 0, chunk.rows.size());
    write_summary(chunk.lane, 0, position, fold);
  }
  for (unsigned level = 1; position % kFanOut == kFanOut - 1; ++level) {
    position /= kFanOut;
    summarize_level(chunk.lane, kind, level, position);
  }
}

void ChunkWriter::summarize_level(LaneId lane, LaneKind kind, unsigned level,
                                  std::int64_t position) {
  std::vector<Cell> cells;
  unsigned shift = 0;
  for (std::int64_t part = position * kFanOut; part < (position + 1) * kFanOut; ++part) {
    sqlite::Rows summary = database_.query(
        "SELECT shift, cells FROM zoom WHERE lane = ? AND level = ? AND position = ?", lane,
        level - 1, part);
    std::vector<Cell> own;
    if (summary.next()) {
      shift = std::max(shift, summary.as<unsigned>(0));
      own = decode_cells(reader_, summary.bytes(1));
    } else if (level == 1) {
      sqlite::Rows small = database_.query(
          "SELECT d.data FROM chunk c JOIN chunk_data d ON d.id = c.data"
          " WHERE c.lane = ? AND c.position = ?",
          lane, part);
      if (!small.next()) continue;  // It was dropped, to keep the file small.
      Chunk chunk;
      decode_chunk(reader_, small.bytes(0), chunk);
      Fold unmerged(0);
      unmerged.add(chunk, kind, 0, chunk.rows.size());
      own = unmerged.cells();
    }
    cells.insert(cells.end(), own.begin(), own.end());
  }
  Fold fold(
      std::max(shift, Fold::shift_for(cells.back().end - cells.front().start, kBucketsPerLevel)));
  for (const Cell& cell : cells) fold.add(cell);
  write_summary(lane, level, position, fold);
}

void ChunkWriter::write_summary(LaneId lane, unsigned level, std::int64_t position,
                                const Fold& fold) {
  database_.run("INSERT INTO zoom VALUES(?, ?, ?, ?, ?)", lane, level, position, fold.shift(),
                sqlite::Blob{encode_cells(blobs_, fold.cells())});
}

}  // namespace prof::store
