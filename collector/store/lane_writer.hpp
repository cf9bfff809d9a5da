// The rows that are not yet in a chunk, under one memory budget for all lanes.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string_view>

#include "collector/base/sqlite.hpp"
#include "collector/store/chunk_codec.hpp"
#include "collector/store/chunk_writer.hpp"
#include "collector/store/format.hpp"
#include "collector/store/totals.hpp"

namespace prof::store {

class LaneSet;

class LaneWriter {
 public:
  LaneWriter(LaneSet& set, const LaneInfo& lane, SpanId first_id);

  [[nodiscard]] LaneId id() const { return buffer_.lane; }
  [[nodiscard]] std::uint32_t depth() const { return depth_; }
  // The id that the next row will have, however long it takes to end.
  [[nodiscard]] SpanId next_id() const { return SpanId{next_id_}; }
  // No row may start before this.
  [[nodiscard]] std::int64_t end_ns() const { return end_ns_; }

  [[gnu::always_inline]] void append(const Row& row) {
    if (buffer_.rows.size() == buffer_.rows.capacity()) [[unlikely]]
      make_room(0);
    buffer_.add(row);
    end_ns_ = row.end;
    if (++next_id_ % kChunkRows == 0) [[unlikely]]
      start_next_block();
  }
  void append(const Row& row, std::string_view args);

  // For a copy that keeps its ids. They must come from blocks that only this lane uses.
  void continue_at(SpanId id);

 private:
  friend class LaneSet;

  void make_room(std::size_t arg_bytes);
  void start_next_block();

  Chunk buffer_;
  std::uint64_t next_id_;
  std::int64_t end_ns_ = 0;
  LaneSet& set_;
  LaneKind kind_;
  std::uint32_t depth_;
  std::int64_t sealed_chunks_ = 0;
  std::size_t counted_rows_ = 0;
  std::size_t rows_in_tail_ = 0;
};

class LaneSet {
 public:
  LaneSet(const sqlite::Database& database, BlobWriter& blobs)
      : database_(database), blobs_(blobs), chunks_(database, blobs) {}

  // Gives the lane its id. The writer is valid until close().
  LaneWriter& open(LaneInfo lane);
  void close(LaneWriter& lane);
  void close_all();

  // Stores what a reader needs besides the chunks: the totals, and the new rows as a tail.
  void flush();
  // After flush(), for each span that is open: `row` is what it would be if it ended now.
  void add_open_span(const LaneWriter& lane, const Row& row, std::string_view args);
  void flush_open_spans();

  // For a trace that keeps only its end. Rows can be dropped only from chunks, and totals not at
  // all.
  void limit_buffers(std::size_t bytes) { buffer_budget_ = std::min(buffer_budget_, bytes); }
  void seal_before(std::int64_t time);
  void drop_totals();
  [[nodiscard]] bool is_open(LaneId lane) const { return lanes_.contains(lane); }

  // With the spans that are open.
  [[nodiscard]] const Tally& tally() const { return tally_with_open_; }
  [[nodiscard]] const ChunkWriter& chunks() const { return chunks_; }

 private:
  friend class LaneWriter;

  SpanId new_block() { return SpanId{++blocks_ * kChunkRows}; }
  void count(LaneWriter& lane);
  void seal(LaneWriter& lane);
  void release(LaneWriter& lane);
  void keep_within_budget();
  void flush_totals();
  void flush_tails();
  void write_tail(TailBatch& batch, bool open);

  const sqlite::Database& database_;
  BlobWriter& blobs_;
  BlobReader reader_;
  ChunkWriter chunks_;
  std::map<LaneId, LaneWriter> lanes_;
  std::uint32_t lane_count_ = 0;
  std::uint64_t blocks_ = 0;
  std::size_t buffer_bytes_ = 0;
  std::size_t buffer_budget_ = 32 << 20;
  bool keeps_totals_ = true;
  NameTotals totals_;
  Tally tally_;
  Tally tally_with_open_;
  TailBatch open_spans_;
  std::size_t stored_tails_ = 0;
  std::size_t stored_tail_bytes_ = 0;
};

}  // namespace prof::store
