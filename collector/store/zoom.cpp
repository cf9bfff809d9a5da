#include "collector/store/zoom.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace prof::store {
namespace {

constexpr std::size_t kMaxCells = 1 << 16;

}  // namespace

unsigned Fold::shift_for(std::int64_t duration, std::int64_t buckets) {
  return static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(duration / buckets)));
}

void Fold::add(const Cell& cell) {
  if (cells_.empty() || cell.longest_duration > bucket_ns() ||
      cell.start >> shift_ != cells_.back().start >> shift_) {
    cells_.push_back(cell);
    return;
  }
  Cell& merged = cells_.back();
  merged.end = cell.end;
  merged.count += cell.count;
  merged.busy += cell.busy;
  merged.flags |= cell.flags;
  merged.last = cell.last;
  merged.lowest = std::fmin(merged.lowest, cell.lowest);
  merged.highest = std::fmax(merged.highest, cell.highest);
  if (cell.longest_duration > merged.longest_duration) {
    merged.longest = cell.longest;
    merged.longest_duration = cell.longest_duration;
    merged.name = cell.name;
  }
}

void Fold::add(const Chunk& chunk, LaneKind kind, std::size_t first, std::size_t last) {
  const Row* rows = chunk.rows.data();
  while (first < last) {
    // Runs through one bucket in locals: the collector does this for every span.
    const std::int64_t bucket_end = ((rows[first].start >> shift_) + 1) << shift_;
    std::size_t longest = first;
    std::int64_t longest_duration = rows[first].duration();
    std::int64_t busy = longest_duration;
    unsigned flags = rows[first].bits;
    std::size_t next = first + 1;
    for (; next < last && rows[next].start < bucket_end; ++next) {
      const std::int64_t duration = rows[next].duration();
      if (duration > longest_duration) [[unlikely]] {
        if (duration > bucket_ns()) break;
        longest = next;
        longest_duration = duration;
      }
      busy += duration;
      flags |= rows[next].bits;
    }
    Cell cell{.start = rows[first].start,
              .end = rows[next - 1].end,
              .count = static_cast<std::int64_t>(next - first),
              .busy = busy,
              .longest = chunk.id_of(longest),
              .longest_duration = longest_duration,
              .name = rows[longest].name,
              .flags = flags & (Row::kUnfinished | Row::kStall)};
    if (kind == LaneKind::Counter) {
      cell.lowest = cell.highest = cell.last = rows[next - 1].sample();
      for (std::size_t index = first; index < next; ++index) {
        cell.lowest = std::fmin(cell.lowest, rows[index].sample());
        cell.highest = std::fmax(cell.highest, rows[index].sample());
      }
    }
    add(cell);
    first = next;
  }
}

std::string_view encode_cells(BlobWriter& writer, const std::vector<Cell>& cells) {
  const auto put = [&](auto field) {
    writer.put_column(cells.size(), [&](std::size_t i) { return field(cells[i]); });
  };
  writer.put_number(cells.size());
  writer.put_number(static_cast<std::uint64_t>(cells.front().start));
  writer.put_column(cells.size(),
                    [&](std::size_t i) { return i == 0 ? 0 : cells[i].start - cells[i - 1].end; });
  put([](const Cell& cell) { return cell.end - cell.start; });
  put([](const Cell& cell) { return cell.end - cell.start - cell.busy; });
  put([](const Cell& cell) { return cell.count; });
  put([](const Cell& cell) { return cell.longest; });
  put([](const Cell& cell) { return cell.longest_duration; });
  put([](const Cell& cell) { return cell.name; });
  put([](const Cell& cell) { return cell.flags; });
  put([](const Cell& cell) { return std::bit_cast<std::uint64_t>(cell.lowest); });
  put([](const Cell& cell) { return std::bit_cast<std::uint64_t>(cell.highest); });
  put([](const Cell& cell) { return std::bit_cast<std::uint64_t>(cell.last); });
  return writer.finish();
}

std::vector<Cell> decode_cells(BlobReader& reader, std::string_view blob) {
  reader.open(blob);
  std::vector<Cell> cells(reader.get_count(kMaxCells));
  const auto get = [&](auto set) {
    reader.get_column(cells.size(),
                      [&](std::size_t i, std::uint64_t value) { set(cells[i], value); });
  };
  const auto amount = [](std::uint64_t value) {
    if (value >= kMaxTimeNs) throw Corrupt("a zoom summary is out of range");
    return static_cast<std::int64_t>(value);
  };
  const auto later = [&](std::int64_t time, std::int64_t step) {
    return amount(static_cast<std::uint64_t>(time + step));
  };
  std::int64_t time = amount(reader.get_number());
  get([&](Cell& cell, std::uint64_t gap) { cell.start = amount(gap); });
  get([&](Cell& cell, std::uint64_t extent) {
    cell.start = later(time, cell.start);
    time = cell.end = later(cell.start, amount(extent));
  });
  get([&](Cell& cell, std::uint64_t idle) { cell.busy = cell.end - cell.start - amount(idle); });
  get([&](Cell& cell, std::uint64_t count) { cell.count = amount(count); });
  get([](Cell& cell, std::uint64_t id) { cell.longest = SpanId{id}; });
  get([&](Cell& cell, std::uint64_t duration) { cell.longest_duration = amount(duration); });
  get([](Cell& cell, std::uint64_t name) { cell.name = static_cast<NameId>(name); });
  get([](Cell& cell, std::uint64_t flags) { cell.flags = static_cast<unsigned>(flags); });
  get([](Cell& cell, std::uint64_t bits) { cell.lowest = std::bit_cast<double>(bits); });
  get([](Cell& cell, std::uint64_t bits) { cell.highest = std::bit_cast<double>(bits); });
  get([](Cell& cell, std::uint64_t bits) { cell.last = std::bit_cast<double>(bits); });
  return cells;
}

}  // namespace prof::store
