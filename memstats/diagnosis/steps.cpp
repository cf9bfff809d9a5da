#include "memstats/diagnosis/steps.hpp"

#include "collector/trace/view.hpp"

namespace prof::memstats {

StepEnds::StepEnds(const Trace& trace, ProcessId process, TimeRange range)
    : reader_(trace.view().reader()) {
  const std::optional<LaneId> lane = reader_.step_lane(process);
  if (!lane) return;
  for (std::int64_t position = reader_.first_chunk(*lane); position < reader_.chunk_count(*lane);
       ++position) {
    chunks_.push_back(reader_.chunk_at(*lane, position));
    const std::size_t rows = std::min<std::size_t>(chunks_.back().count, store::kChunkRows);
    rows_before_.push_back(rows_before_.back() + static_cast<std::int64_t>(rows));
  }
  first_ = rows_ended_before(range.start_ns);
  last_ = std::max(first_, rows_ended_before(range.end_ns));
}

std::int64_t StepEnds::end_of(std::int64_t row) const {
  const auto chunk = static_cast<std::size_t>(std::ranges::upper_bound(rows_before_, row) -
                                              rows_before_.begin() - 1);
  return reader_.load(chunks_[chunk], true)
      ->rows[static_cast<std::size_t>(row - rows_before_[chunk])]
      .end;
}

std::int64_t StepEnds::rows_ended_before(std::int64_t time) const {
  const auto chunk = std::ranges::lower_bound(chunks_, time, {}, &store::ChunkRef::end_ns);
  const std::int64_t before = rows_before_[static_cast<std::size_t>(chunk - chunks_.begin())];
  if (chunk == chunks_.end()) return before;
  const store::ChunkPtr rows = reader_.load(*chunk, true);
  return before +
         (std::ranges::lower_bound(rows->rows, time, {}, &store::Row::end) - rows->rows.begin());
}

}  // namespace prof::memstats
