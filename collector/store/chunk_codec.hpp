// Chunks as blobs: one to a blob once sealed, and many to a blob in the tail.
#pragma once

#include <string_view>
#include <vector>

#include "collector/store/blob.hpp"
#include "collector/store/row.hpp"

namespace prof::store {

std::string_view encode_chunk(BlobWriter& writer, const Chunk& chunk);
void decode_chunk(BlobReader& reader, std::string_view blob, Chunk& chunk);

// Pieces of many lanes, to be stored as one blob.
class TailBatch {
 public:
  // Adds the chunk's rows from `first` on.
  void add(const Chunk& chunk, std::size_t first);
  void add(LaneId lane, SpanId id, const Row& row, std::string_view args);

  [[nodiscard]] bool is_empty() const { return pieces_.empty(); }
  [[nodiscard]] bool is_full() const;
  // Empties the batch.
  std::string_view encode(BlobWriter& writer);

  static std::vector<Chunk> decode(BlobReader& reader, std::string_view blob);

 private:
  struct Piece {
    LaneId lane;
    SpanId first_id;
    std::size_t count;
  };

  std::vector<Piece> pieces_;
  RowBatch batch_;
};

}  // namespace prof::store
