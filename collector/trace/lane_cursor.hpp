#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "collector/trace/view.hpp"

namespace prof::trace {

// Rows `first` up to `last` of a chunk.
struct Slice {
  store::ChunkPtr chunk;
  std::size_t first = 0;
  std::size_t last = 0;

  [[nodiscard]] std::span<const store::Row> rows() const {
    return std::span(chunk->rows).subspan(first, last - first);
  }
};

// The rows of `chunk` that overlap `range`, which may be none.
Slice slice_of(store::ChunkPtr chunk, TimeRange range);

// Cuts the spans that reach out of the view's window down to it, self time included.
void clip_to_window(const View& view, const store::LaneInfo& lane, Slice& slice);

// The first position in the lane whose chunk ends at `time` or later.
std::int64_t seek(store::StoreReader& reader, LaneId lane, std::int64_t time);

// Goes through the chunks of a lane that overlap a range. Spans are not clipped.
class LaneCursor {
 public:
  // With `names`, which must outlive it, it may skip chunks that have none of them.
  LaneCursor(store::StoreReader& reader, LaneId lane, TimeRange range,
             std::span<const store::NameId> names = {});

  // The next chunk, without decoding it.
  std::optional<store::ChunkRef> peek();
  // Never an empty slice.
  std::optional<Slice> next();

 private:
  store::StoreReader* reader_;
  LaneId lane_;
  TimeRange range_;
  std::span<const store::NameId> names_;
  std::int64_t position_;
  std::int64_t end_;
  bool keep_next_;
};

// About how many events of all kinds the view has, for progress. 0 where that would be costly.
std::int64_t expected_events(const View& view);

}  // namespace prof::trace
