#pragma once

#include <string_view>
#include <vector>

#include "collector/store/live_memory.hpp"
#include "collector/store/memory_writer.hpp"
#include "collector/tree/block_table.hpp"

namespace prof::tree {

// Builds one allocator's log from its calls, which come in order. What is stored always makes
// sense: a call that does not is an anomaly, which is listed and then mended or left out.
//
// A row's `op` is filled in here. One that is earlier than the one before gets that one's time.
class MemoryBuilder {
 public:
  using Row = store::MemoryRow;
  static constexpr std::int64_t kMaxListedAnomalies = 1000;

  MemoryBuilder(store::StoreWriter& store, AllocatorInfo info)
      : store_(store), blocks_(!info.is_driver), writer_(store, std::move(info)) {}
  MemoryBuilder(const MemoryBuilder&) = delete;
  MemoryBuilder& operator=(const MemoryBuilder&) = delete;

  store::MemoryWriter& writer() { return writer_; }
  [[nodiscard]] const store::LiveSegments& segments() const { return segments_; }

  void allocate(const Row& block);
  void free(std::int64_t time, std::uint64_t address, const store::Origin& by);
  // With the row's label, or its mobility.
  void tag(const Row& row);
  void mark(const Row& row);
  // For a segment that is there already, `bytes` is its new size.
  void reserve(Row segment);
  void release(const Row& segment);
  void fail(Row request);
  void act(const Row& where, const prof_action_record& action);

  // For a copy of a log. The incidents that its events lead to by themselves are left out.
  void restate(std::string_view kind, const Row& about, std::string_view args);

  // These are all the segments and blocks that there are now. Those that were known stay as they
  // were. `rows` has Reserve and Allocate rows.
  void replace_all(std::int64_t time, std::vector<Row> rows);

 private:
  void append(const Row& row);
  void added();
  void end_block(BlockTable::Place& place, std::int64_t time, const store::Origin& by);
  void change_block(Row& block, const Row& where, store::LabelId label, unsigned mobility);
  void shrink(const Row& segment, const Row& to);
  // `other` may be null.
  void report(std::string_view kind, const Row& call, const Row* other);

  store::StoreWriter& store_;
  BlockTable blocks_;
  store::LiveSegments segments_;
  store::MemoryWriter writer_;
};

}  // namespace prof::tree
