#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "collector/store/memory_row.hpp"
#include "collector/store/store_writer.hpp"

namespace prof::store {

// Stores one allocator's events, with what lets a reader start anywhere among them.
class MemoryWriter {
 public:
  using RowVisitor = std::function<void(const MemoryRow&)>;

  MemoryWriter(StoreWriter& store, AllocatorInfo info) : store_(store), info_(std::move(info)) {}

  [[nodiscard]] const AllocatorInfo& info() const { return info_; }
  // What is changed through it is stored by the next flush().
  AllocatorInfo& change_info() {
    is_info_stored_ = false;
    return info_;
  }
  [[nodiscard]] std::int64_t last_time() const { return last_time_; }
  std::int64_t advance(std::int64_t time) { return last_time_ = std::max(time, last_time_); }

  // For the caller to fill in. Then it must call added().
  MemoryRow& add() { return rows_.emplace_back(); }
  // Returns true if a checkpoint of `live_rows` blocks and segments is due.
  bool added(std::size_t live_rows) { return rows_.size() == kChunkRows && seal(live_rows); }
  // For a log that is long, and that is seldom asked for its blocks.
  void space_checkpoints_widely();
  void write_checkpoint(const std::function<void(const RowVisitor&)>& for_each_live);

  // It comes before the next event. `args` is a JSON object.
  void add_incident(std::string_view kind, const MemoryRow& about, std::string_view args = "{}");

  // Before each commit.
  void flush();

 private:
  [[nodiscard]] std::int64_t events() const {
    return chunks_ * std::int64_t{kChunkRows} + std::ssize(rows_);
  }
  // Returns the totals after it.
  MemoryTotals write_chunk();
  bool seal(std::size_t live_rows);

  StoreWriter& store_;
  AllocatorInfo info_;
  bool is_info_stored_ = false;
  std::vector<MemoryRow> rows_;
  std::int64_t last_time_ = 0;
  // As of the sealed chunks.
  std::int64_t chunks_ = 0;
  MemoryTotals totals_;
  SiteTotals sites_;
  std::size_t events_since_sites_ = 0;
  std::size_t events_since_checkpoint_ = 0;
  std::size_t checkpoint_spacing_ = 1;
};

}  // namespace prof::store
