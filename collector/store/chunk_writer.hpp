#pragma once

#include <cstdint>

#include "collector/base/sqlite.hpp"
#include "collector/store/blob.hpp"
#include "collector/store/row.hpp"
#include "collector/store/zoom.hpp"

namespace prof::store {

// Stores a lane's sealed chunks, and builds the zoom summaries above them from what is stored,
// so that it keeps nothing for a lane.
class ChunkWriter {
 public:
  ChunkWriter(const sqlite::Database& database, BlobWriter& blobs)
      : database_(database), blobs_(blobs) {}

  // `position` counts the lane's chunks from 0.
  void write(const Chunk& chunk, LaneKind kind, std::int64_t position);

  [[nodiscard]] std::int64_t last_chunk() const { return last_chunk_; }
  [[nodiscard]] std::int64_t bytes_written() const { return bytes_written_; }

 private:
  void summarize_level(LaneId lane, LaneKind kind, unsigned level, std::int64_t position);
  void write_summary(LaneId lane, unsigned level, std::int64_t position, const Fold& fold);

  const sqlite::Database& database_;
  BlobWriter& blobs_;
  BlobReader reader_;
  std::int64_t last_chunk_ = 0;
  std::int64_t bytes_written_ = 0;
};

}  // namespace prof::store
