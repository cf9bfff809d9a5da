#include "collector/trace/zoom_query.hpp"

#include <algorithm>
#include <bit>

#include "collector/trace/event_scan.hpp"

namespace prof::trace {
namespace {

using store::chunks_under;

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

std::optional<store::Cell> sample_before(store::StoreReader& reader, LaneId lane,
                                         std::int64_t time) {
  std::int64_t position = seek(reader, lane, time);
  if (position == reader.chunk_count(lane) || reader.chunk_at(lane, position).start_ns >= time)
    --position;
  if (position < reader.first_chunk(lane)) return std::nullopt;
  const Slice before = slice_of(reader.load(reader.chunk_at(lane, position), true), {0, time});
  if (before.last == 0) return std::nullopt;
  store::Fold fold(0);
  fold.add(*before.chunk, LaneKind::Counter, before.last - 1, before.last);
  return fold.cells().front();
}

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

Zoom zoom(store::StoreReader& reader, LaneId lane, TimeRange range, std::int64_t resolution_ns) {
  const auto resolution =
      static_cast<std::uint64_t>(std::clamp<std::int64_t>(resolution_ns, 1, store::kMaxTimeNs));
  std::vector<store::Cell> cells =
      zoom_cells(reader, lane, range, static_cast<unsigned>(std::bit_width(resolution)) - 1);
  if (reader.lane(lane).kind == LaneKind::Counter &&
      (cells.empty() || cells.front().start > range.start_ns)) {
    if (const auto before = sample_before(reader, lane, range.start_ns))
      cells.insert(cells.begin(), *before);
  }
  Presenter presenter(reader);
  absl::flat_hash_map<store::NameId, std::uint32_t> indexes;
  Zoom result;
  result.cells.reserve(cells.size());
  for (const store::Cell& cell : cells) {
    const auto [index, is_new] = indexes.try_emplace(cell.name, result.names.size());
    if (is_new) {
      const store::Name name = presenter.name(cell.name);
      result.names.push_back({std::string(name.text), name.kind});
    }
    result.cells.push_back({.start_ns = cell.start,
                            .end_ns = cell.end,
                            .count = cell.count,
                            .busy_ns = cell.busy,
                            .longest = cell.longest,
                            .longest_ns = cell.longest_duration,
                            .name = index->second,
                            .has_unfinished = cell.has(store::Row::kUnfinished),
                            .has_stall = cell.has(store::Row::kStall),
                            .lowest = cell.lowest,
                            .highest = cell.highest,
                            .last = cell.last});
  }
  return result;
}

}  // namespace prof::trace
