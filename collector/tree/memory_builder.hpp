#pragma once

#include <string_view>
#include <vector>

#include "collector/base/incident_kinds.hpp"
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
      : store_(store),
        is_checking_(!info.is_driver),
        blocks_(is_checking_),
        writer_(store, std::move(info)) {}
  MemoryBuilder(const MemoryBuilder&) = delete;
  MemoryBuilder& operator=(const MemoryBuilder&) = delete;

  // For calls that are known to have gaps: none is then an anomaly.
  void stop_checking() {
    blocks_.stop_checking();
    is_checking_ = false;
  }

  void expect_small_blocks() { blocks_.expect_small_blocks(); }

  store::MemoryWriter& writer() { return writer_; }
  [[nodiscard]] const BlockTable& blocks() const { return blocks_; }
  [[nodiscard]] const store::LiveSegments& segments() const { return segments_; }

  [[gnu::always_inline]] void allocate(const Row& block) {
    BlockTable::Place* place = blocks_.find(block.address);
    if (place != nullptr && place->is_live()) [[unlikely]] {
      report(incident::kDoubleAllocation, Row(block), &place->row);
      end_block(*place, block.time, store::Origin(block.origin));
    }
    const std::int64_t time = writer_.advance(block.time);
    const store::SiteId site = block.label == store::LabelId{}
                                   ? block.origin.site
                                   : store_.sites().tagged(block.origin.site, block.label);
    const Row* overlapped = nullptr;
    Row& live = blocks_.add(place, block.address, block.bytes, overlapped).row;
    live.set_to_allocation(block, time, site);
    if (overlapped != nullptr) [[unlikely]]
      report(incident::kOverlap, live, overlapped);
    writer_.add().set_to_allocation(block, time, site);
    latest_address_ =
        (block.flags & (Row::kListed | Row::kSampled)) == 0 ? block.address : store::kNoAddress;
    added();
  }
  void free(std::int64_t time, std::uint64_t address, const store::Origin& by);
  // With the row's label, or its mobility.
  void tag(const Row& row);
  void mark(const Row& row);
  // For a segment that is there already, `bytes` is its new size.
  void reserve(Row segment);
  void release(const Row& segment);
  // The row's `bytes` are what the segment gains or loses.
  void resize_by(Row change, bool is_gain);
  void fail(Row request);
  void act(const Row& where, const prof_action_record& action);

  // For a copy of a log, whose rows have their `op`.
  void restate(const Row& row);
  // The same. The incidents that its events lead to by themselves are left out.
  void restate(std::string_view kind, const Row& about, std::string_view args);

  // These are all the segments and blocks that there are now. Those that were known stay as they
  // were. `rows` has Reserve and Allocate rows.
  void replace_all(std::int64_t time, std::vector<Row> rows);

 private:
  void append(const Row& row);
  void added() {
    if (writer_.added(blocks_.live_count() + segments_.by_address().size())) [[unlikely]]
      write_checkpoint();
  }
  void write_checkpoint();
  void end_block(BlockTable::Place& place, std::int64_t time, const store::Origin& by);
  void change_block(Row& block, const Row& where, store::LabelId label, unsigned mobility);
  void shrink(const Row& segment, const Row& to);
  // `other` may be null.
  void report(std::string_view kind, const Row& call, const Row* other);

  store::StoreWriter& store_;
  bool is_checking_;  // A device's records can come in any order, or be lost.
  std::uint64_t latest_address_ = store::kNoAddress;
  BlockTable blocks_;
  store::LiveSegments segments_;
  store::MemoryWriter writer_;
};

}  // namespace prof::tree
