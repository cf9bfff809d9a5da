#include "collector/store/lane_writer.hpp"

#include <algorithm>

#include "collector/store/total_pages.hpp"

namespace prof::store {
namespace {

constexpr std::size_t kTotalsBudgetBytes = 12 << 20;
constexpr std::size_t kChunkArgBytes = 1 << 20;
constexpr std::size_t kMaxStoredTails = 256;

std::size_t heap_bytes(const Chunk& buffer) {
  return buffer.capacity_bytes() - Chunk().capacity_bytes();
}

}  // namespace

LaneWriter::LaneWriter(LaneSet& set, const LaneInfo& lane, SpanId first_id)
    : next_id_(number(first_id)), set_(set), kind_(lane.kind), depth_(lane.depth) {
  buffer_.lane = lane.id;
  buffer_.first_id = first_id;
}

void LaneWriter::append(const Row& row, std::string_view args) {
  if (buffer_.rows.size() == buffer_.rows.capacity() ||
      args.size() > buffer_.args.capacity() - buffer_.args.size()) {
    make_room(args.size());
  }
  buffer_.args += args;
  append(row);
}

void LaneWriter::make_room(std::size_t arg_bytes) {
  if (buffer_.args.size() + arg_bytes > kChunkArgBytes) set_.seal(*this);
  set_.keep_within_budget();
  set_.buffer_bytes_ -= heap_bytes(buffer_);
  if (buffer_.rows.size() == buffer_.rows.capacity()) {
    buffer_.rows.reserve(std::max<std::size_t>(2, 2 * buffer_.rows.size()));
  }
  if (arg_bytes > buffer_.args.capacity() - buffer_.args.size()) {
    buffer_.args.reserve(buffer_.args.size() + arg_bytes);
  }
  set_.buffer_bytes_ += heap_bytes(buffer_);
}

void LaneWriter::start_next_block() {
  set_.seal(*this);
  continue_at(set_.new_block());
}

void LaneWriter::continue_at(SpanId id) {
  if (id != next_id()) set_.seal(*this);
  if (buffer_.rows.empty()) buffer_.first_id = id;
  next_id_ = number(id);
}

LaneWriter& LaneSet::open(LaneInfo lane) {
  lane.id = LaneId{++lane_count_};
  database_.run("INSERT INTO lane VALUES(?, ?, ?, ?, ?, ?)", lane.id, lane.process, lane.track,
                lane.kind, lane.depth, lane.name);
  return lanes_.try_emplace(lanes_.end(), lane.id, *this, lane, new_block())->second;
}

void LaneSet::close(LaneWriter& lane) {
  release(lane);
  lanes_.erase(lane.id());
}

void LaneSet::close_all() {
  while (!lanes_.empty()) close(lanes_.begin()->second);
}

void LaneSet::count(LaneWriter& lane) {
  const auto rows = std::span(lane.buffer_.rows).subspan(lane.counted_rows_);
  lane.counted_rows_ = lane.buffer_.rows.size();
  tally_.add(lane.kind_, rows);
  if (lane.kind_ != LaneKind::Span || !keeps_totals_) return;
  totals_.add(rows);
  if (totals_.memory_bytes() > kTotalsBudgetBytes) flush_totals();
}

void LaneSet::seal(LaneWriter& lane) {
  Chunk& buffer = lane.buffer_;
  if (buffer.rows.empty()) return;
  count(lane);
  chunks_.write(buffer, lane.kind_, lane.sealed_chunks_++);
  buffer.rows.clear();
  buffer.args.clear();
  buffer.first_id = lane.next_id();
  lane.counted_rows_ = 0;
  lane.rows_in_tail_ = 0;
}

void LaneSet::release(LaneWriter& lane) {
  seal(lane);
  buffer_bytes_ -= heap_bytes(lane.buffer_);
  lane.buffer_.rows.shrink_to_fit();
  lane.buffer_.args.shrink_to_fit();
  buffer_bytes_ += heap_bytes(lane.buffer_);
}

// The largest buffers go first: they free the most, and make the best chunks.
void LaneSet::keep_within_budget() {
  if (buffer_bytes_ <= buffer_budget_) return;
  std::vector<std::pair<std::size_t, LaneWriter*>> by_size;
  by_size.reserve(lanes_.size());
  for (auto& [id, lane] : lanes_) by_size.emplace_back(lane.buffer_.capacity_bytes(), &lane);
  std::ranges::stable_sort(by_size, std::greater(), [](const auto& entry) { return entry.first; });
  for (const auto& [bytes, lane] : by_size) {
    if (buffer_bytes_ <= buffer_budget_ / 4 * 3) break;
    release(*lane);
  }
}

void LaneSet::seal_before(std::int64_t time) {
  for (auto& [id, lane] : lanes_) {
    if (!lane.buffer_.rows.empty() && lane.buffer_.rows.front().end < time) seal(lane);
    lane.rows_in_tail_ = 0;
  }
  // Their old pieces would count again once the chunks that hid them are gone.
  database_.run("DELETE FROM tail");
  stored_tails_ = stored_tail_bytes_ = 0;
}

void LaneSet::drop_totals() {
  keeps_totals_ = false;
  while (!totals_.is_empty()) totals_.take_first_page();
  database_.run("DELETE FROM total_page");
}

void LaneSet::flush() {
  for (auto& [id, lane] : lanes_) count(lane);
  flush_totals();
  flush_tails();
  tally_with_open_ = tally_;
}

void LaneSet::flush_totals() { store::flush_totals(database_, reader_, blobs_, totals_); }

// Each commit adds only the new rows. The tails start afresh once most of what they hold has
// been sealed, which bounds what a reader of an unfinished trace must load.
void LaneSet::flush_tails() {
  const auto bytes_from = [](const Chunk& buffer, std::size_t first) {
    const std::size_t args_begin = first == 0 ? 0 : buffer.rows[first - 1].args_end();
    return (buffer.rows.size() - first) * sizeof(Row) + buffer.args.size() - args_begin;
  };
  std::size_t needed_bytes = 0;
  for (const auto& [id, lane] : lanes_) {
    needed_bytes += bytes_from(lane.buffer_, 0) - bytes_from(lane.buffer_, lane.rows_in_tail_);
  }
  const bool afresh = stored_tails_ > kMaxStoredTails || stored_tail_bytes_ > 2 * needed_bytes;
  database_.run("DELETE FROM tail WHERE open OR ?", afresh);
  if (afresh) stored_tails_ = stored_tail_bytes_ = 0;

  TailBatch batch;
  for (auto& [id, lane] : lanes_) {
    const std::size_t first = afresh ? 0 : lane.rows_in_tail_;
    if (first == lane.buffer_.rows.size()) continue;
    batch.add(lane.buffer_, first);
    stored_tail_bytes_ += bytes_from(lane.buffer_, first);
    lane.rows_in_tail_ = lane.buffer_.rows.size();
    if (batch.is_full()) write_tail(batch, false);
  }
  write_tail(batch, false);
}

void LaneSet::add_open_span(const LaneWriter& lane, const Row& row, std::string_view args) {
  tally_with_open_.add(LaneKind::Span, {&row, 1});
  open_spans_.add(lane.id(), lane.next_id(), row, args);
  if (open_spans_.is_full()) flush_open_spans();
}

void LaneSet::flush_open_spans() { write_tail(open_spans_, true); }

void LaneSet::write_tail(TailBatch& batch, bool open) {
  if (batch.is_empty()) return;
  database_.run("INSERT INTO tail(open, data) VALUES(?, ?)", open,
                sqlite::Blob{batch.encode(blobs_)});
  stored_tails_ += open ? 0 : 1;
}

}  // namespace prof::store
