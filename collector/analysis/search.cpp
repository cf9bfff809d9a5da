// The next, the previous and the longest span of a name.
#include <prof/navigation.hpp>

#include <algorithm>
#include <array>

#include "collector/trace/event_scan.hpp"

namespace prof {
namespace {

using store::NameId;
using store::Row;

char lowered(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

class Finder {
 public:
  Finder(const Trace& trace, const Search& search, const Progress& progress)
      : trace_(trace),
        reader_(trace.view().reader()),
        presenter_(reader_),
        search_(search),
        meter_(progress, 0),
        is_wanted_(reader_.state().names) {
    choose_names();
    if (filter_names_.empty()) return;
    for (std::vector<store::LaneInfo> some = reader_.lanes_after({}); !some.empty();
         some = reader_.lanes_after(some.back().id)) {
      for (const store::LaneInfo& lane : some) {
        if (lane.kind != LaneKind::Counter) lanes_.push_back(lane.id);
      }
    }
  }

  // It looks in ever wider ranges, so that no lane is read far past the nearest match in another.
  std::optional<SpanRecord> nearest(SearchPosition from, bool forward) {
    const TimeRange extent = trace_.extent();
    std::int64_t edge =
        std::clamp(from.start_ns, extent.start_ns, extent.end_ns) + (forward ? 0 : 1);
    std::optional<SearchPosition> best;
    const auto is_beyond = [=](SearchPosition a, SearchPosition b) {
      return forward ? a > b : a < b;
    };
    for (std::int64_t width = 1 << 16;
         !best && (forward ? edge <= extent.end_ns : edge > extent.start_ns);
         width = std::min(width, store::kMaxTimeNs / 16) * 16) {
      const TimeRange range =
          forward ? TimeRange{edge, edge + width} : TimeRange{edge - width, edge};
      edge = forward ? range.end_ns : range.start_ns;
      // One that began before this range has its turn later, unless the window cuts it.
      const std::int64_t earliest = !forward && edge > extent.start_ns ? edge : 0;
      for (const LaneId lane : lanes_) {
        scan(lane, range, [&](SpanId id, const Row& row) {
          const SearchPosition found{row.start, id};
          if (row.start < earliest || !is_beyond(found, from) || !has_callers(id)) return true;
          if (!best || is_beyond(*best, found)) best = found;
          return !forward;
        });
      }
    }
    return best ? find_span(trace_, best->id) : std::nullopt;
  }

  std::optional<SpanRecord> longest() {
    for (const LaneId lane : lanes_) {
      const std::int64_t count = reader_.chunk_count(lane);
      unsigned level = 0;
      while (store::chunks_under(level) < count) ++level;
      find_longest_under(lane, level, 0);
    }
    return find_span(trace_, longest_);
  }

  std::int64_t count() {
    std::int64_t count = 0;
    reader_.for_each_total([&](const store::NameTotal& total) {
      count += wants(total.name, search_.min_ns) ? total.calls : 0;
    });
    for (const LaneId lane : lanes_) {
      if (reader_.lane(lane).kind != LaneKind::Instant) continue;
      for (trace::LaneCursor cursor(reader_, lane, {}, filter_names_);
           const auto slice = cursor.next();)
        scan(*slice, [&](SpanId, const Row&) { return ++count > 0; });
    }
    return count;
  }

 private:
  // The chunks' filters see only the lowest name, the highest, and each one's bit.
  void choose_names() {
    std::uint64_t bits = 0;
    NameId highest{};
    for (std::uint32_t id = 0; id < is_wanted_.size(); ++id, meter_.add()) {
      const store::Name name = presenter_.name(NameId{id});
      if (!search_.matches(name.text, name.kind)) continue;
      is_wanted_[id] = true;
      highest = NameId{id};
      if (std::exchange(bits, bits | store::filter_bit(highest)) != bits)
        filter_names_.push_back(highest);
    }
    if (bits != 0) filter_names_.push_back(highest);
  }

  [[nodiscard]] bool wants(NameId name, std::int64_t duration) const {
    return store::number(name) < is_wanted_.size() && is_wanted_[store::number(name)] &&
           duration >= search_.min_ns && duration <= search_.max_ns;
  }

  // `visit` returns false when it has had enough.
  template <class Visit>
  bool scan(const trace::Slice& slice, Visit visit) {
    meter_.add(slice.chunk->rows.size());
    for (std::size_t index = slice.first; index < slice.last; ++index) {
      const Row& row = slice.chunk->rows[index];
      if (wants(row.name, row.duration()) && !visit(slice.chunk->id_of(index), row)) return false;
    }
    return true;
  }

  template <class Visit>
  void scan(LaneId lane, TimeRange range, Visit visit) {
    trace::LaneCursor cursor(reader_, lane, trace::intersect(range, trace_.view().window()),
                             filter_names_);
    for (auto slice = cursor.next(); slice && scan(*slice, visit);) slice = cursor.next();
  }

  bool has_callers(SpanId id) {
    if (search_.callers.empty() && !search_.has_no_other_callers) return true;
    std::optional<store::FoundRow> span = reader_.find_row(id);
    for (const std::string& name : search_.callers) {
      if (span) span = reader_.find_row(span->row().parent);
      if (!span || presenter_.name(span->row().name).text != name) return false;
    }
    if (!search_.has_no_other_callers || !span) return true;
    span = reader_.find_row(span->row().parent);
    return !span || !trace_.view().window().overlaps(span->row().start, span->row().end);
  }

  void offer(SpanId id, std::int64_t duration) {
    if (duration > longest_ns_ && has_callers(id))
      std::tie(longest_, longest_ns_) = std::pair(id, duration);
  }

  // Whether a summary shows that nothing under it is longer than the longest so far.
  bool is_settled_by(const std::vector<store::Cell>& cells) {
    const TimeRange window = trace_.view().window();
    for (const store::Cell& cell : cells) {
      if (cell.start >= window.start_ns && cell.end < window.end_ns &&
          wants(cell.name, cell.longest_duration)) {
        offer(cell.longest, cell.longest_duration);
      }
    }
    return std::ranges::all_of(cells, [&](const store::Cell& cell) {
      return cell.longest_duration <= longest_ns_ || cell.longest_duration < search_.min_ns;
    });
  }

  void find_longest_under(LaneId lane, unsigned level, std::int64_t position) {
    const TimeRange window = trace_.view().window();
    const std::int64_t first =
        std::max(position * store::chunks_under(level), reader_.first_chunk(lane));
    const std::int64_t end =
        std::min((position + 1) * store::chunks_under(level), reader_.chunk_count(lane));
    if (first >= end) return;
    const store::ChunkRef last = reader_.chunk_at(lane, end - 1);
    if (!window.overlaps(reader_.chunk_at(lane, first).start_ns, last.end_ns + 1) ||
        reader_.next_with_names(lane, first, filter_names_, last.end_ns + 1) >= end) {
      return;
    }
    const auto cells = reader_.zoom_summary(lane, level, position, UINT32_MAX);
    if (cells && is_settled_by(*cells)) return;
    if (level == 0) {
      scan(trace::slice_of(reader_.load(last, false), window), [&](SpanId id, const Row& row) {
        offer(id, row.duration());
        return true;
      });
      return;
    }
    for (std::int64_t part = 0; part < store::chunks_under(1); ++part)
      find_longest_under(lane, level - 1, position * store::chunks_under(1) + part);
  }

  const Trace& trace_;
  store::StoreReader& reader_;
  trace::Presenter presenter_;
  const Search& search_;
  trace::ProgressMeter meter_;
  std::vector<bool> is_wanted_;
  std::vector<NameId> filter_names_;
  std::vector<LaneId> lanes_;
  SpanId longest_{};
  std::int64_t longest_ns_ = -1;
};

}  // namespace

bool Search::matches(std::string_view name, Kind kind) const {
  if (exactly) return kind == *exactly && name == text;
  return text.empty() || !std::ranges::search(name, text, {}, lowered, lowered).empty();
}

std::optional<SpanRecord> find_next(const Trace& trace, const Search& search, SearchPosition after,
                                    const Progress& progress) {
  return Finder(trace, search, progress).nearest(after, true);
}

std::optional<SpanRecord> find_previous(const Trace& trace, const Search& search,
                                        SearchPosition before, const Progress& progress) {
  return Finder(trace, search, progress).nearest(before, false);
}

std::optional<SpanRecord> find_longest(const Trace& trace, const Search& search,
                                       const Progress& progress) {
  return Finder(trace, search, progress).longest();
}

std::int64_t summarize_matches(const Trace& trace, const Search& search, const Progress& progress) {
  return Finder(trace, search, progress).count();
}

}  // namespace prof
