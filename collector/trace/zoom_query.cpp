#include "collector/trace/zoom_query.hpp"

#include <algorithm>

#include "collector/trace/lane_cursor.hpp"

namespace prof::trace {
namespace {

// Takes each part of the lane from the highest summary that is fine enough.
class ZoomQuery {
 public:
  ZoomQuery(store::StoreReader& reader, LaneId lane, TimeRange range, unsigned shift)
      : reader_(reader),
        lane_(reader.lane(lane)),
        range_(range),
        fold_(shift),
        first_(seek(reader, lane, range.start_ns)),
        end_(std::min(seek(reader, lane, range.end_ns) + 1, reader.chunk_count(lane))) {}

  std::vector<store::Cell> run() {
    unsigned top = 0;
    while (chunks_under(top) < end_) ++top;
    visit(top, 0);
    return fold_.cells();
  }

 private:
  static std::int64_t chunks_under(unsigned level) {
    return std::int64_t{1} << (level * store::kZoomFanOutBits);
  }

  void visit(unsigned level, std::int64_t position) {
    const std::int64_t first = position * chunks_under(level);
    if (first >= end_ || first + chunks_under(level) <= first_) return;
    if (const auto cells = reader_.zoom_summary(lane_.id, level, position, fold_.shift())) {
      for (const store::Cell& cell : *cells) {
        if (cell.end >= range_.start_ns && cell.start < range_.end_ns) fold_.add(cell);
      }
    } else if (level == 0) {
      const Slice slice =
          slice_of(reader_.load(reader_.chunk_at(lane_.id, position), true), range_);
      fold_.add(*slice.chunk, lane_.kind, slice.first, slice.last);
    } else {
      for (std::int64_t part = 0; part < chunks_under(1); ++part) {
        visit(level - 1, position * chunks_under(1) + part);
      }
    }
  }

  store::StoreReader& reader_;
  store::LaneInfo lane_;
  TimeRange range_;
  store::Fold fold_;
  std::int64_t first_;
  std::int64_t end_;
};

}  // namespace

std::vector<store::Cell> zoom_cells(store::StoreReader& reader, LaneId lane, TimeRange range,
                                    unsigned shift) {
  // A cell starts at most two buckets before its end. Reading whole buckets from there gives the
  // same cells whichever summaries they come from, so nothing flickers as the range moves.
  const std::int64_t start =
      std::clamp<std::int64_t>(range.start_ns, 0, store::kMaxTimeNs) >> shift;
  const std::int64_t end = std::clamp<std::int64_t>(range.end_ns, 0, store::kMaxTimeNs) >> shift;
  const TimeRange buckets{.start_ns = std::max<std::int64_t>(start - 2, 0) << shift,
                          .end_ns = (end + 1) << shift};
  std::vector<store::Cell> cells = ZoomQuery(reader, lane, buckets, shift).run();
  std::erase_if(cells, [&](const store::Cell& cell) {
    return cell.end < range.start_ns || cell.start >= range.end_ns;
  });
  return cells;
}

}  // namespace prof::trace
