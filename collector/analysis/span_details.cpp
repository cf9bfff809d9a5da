// What is above, below and beside one span.
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <prof/navigation.hpp>

#include "collector/analysis/span_record.hpp"
#include "collector/base/arg_members.hpp"
#include "collector/trace/memory_scan.hpp"

namespace prof {
namespace {

using store::Row;

// A span can have a billion descendants, so each search gives up after this many rows.
constexpr std::int64_t kMostRowsRead = 1 << 20;

// Returns false once the list is full.
template <class Item>
bool add_to(Some<Item>& list, std::size_t most, Item item) {
  list.has_more = list.items.size() >= most;
  if (!list.has_more) list.items.push_back(std::move(item));
  return !list.has_more;
}

std::string lines_naming(std::string_view kernel, std::string_view source) {
  constexpr int kLines = 20;
  constexpr std::size_t kMostBytes = 4000;
  kernel = kernel.substr(0, kernel.find_first_of("<("));
  kernel.remove_prefix(kernel.find_last_of(" :") + 1);
  std::size_t named = source.find(std::string(kernel) + '(');
  if (named == std::string_view::npos) named = source.find(kernel);
  if (named != std::string_view::npos) source.remove_prefix(source.rfind('\n', named) + 1);
  std::size_t end = 0;
  for (int line = 0; line < kLines && end < source.size(); ++line)
    end = std::min(source.find('\n', end), source.size()) + 1;
  return std::string(source.substr(0, std::min(end, kMostBytes)));
}

class Surroundings {
 public:
  Surroundings(const Trace& trace, SpanRecord span, std::size_t most, const Progress& progress)
      : trace_(trace),
        view_(trace.view().whole()),
        reader_(view_.reader()),
        presenter_(reader_),
        meter_(progress, 0),
        most_(most),
        details_{.span = std::move(span)} {}

  SpanDetails gather() && {
    add_ancestors();
    if (span().kind == Kind::Kernel) add_kernel_groups();
    if (span().on_device) {
      if (!details_.ancestors.items.empty())
        details_.launches.items.push_back({details_.ancestors.items.front(), without_args(span())});
    } else if (!span().is_instant) {
      add_children();
      add_launches();
      add_allocations();
      add_autograd_links();
    }
    return std::move(details_);
  }

 private:
  [[nodiscard]] const SpanRecord& span() const { return details_.span; }
  [[nodiscard]] TimeRange during() const { return {span().start_ns, span().end_ns + 1}; }
  static SpanRecord without_args(SpanRecord span) {
    span.args = "{}";
    return span;
  }

  void add_kernel_groups() {
    constexpr std::size_t kMostGroups = 8;
    for (KernelGroupInfo& group : kernel_groups_of(trace_, span().id)) {
      if (!add_to(details_.groups, std::min(most_, kMostGroups), std::move(group))) break;
    }
    for (const KernelGroupInfo& group : details_.groups.items) {
      for (const ArtifactInfo& artifact : group.artifacts) {
        if (details_.source.empty() && artifact.kind == ArtifactKind::Source && !artifact.failure)
          details_.source = lines_naming(span().name, read_artifact(trace_, artifact.id));
      }
    }
  }

  void add_ancestors() {
    std::optional<SpanRecord> above = find_span(trace_, span().parent);
    while (above && add_to(details_.ancestors, most_, without_args(*above)))
      above = find_span(trace_, above->parent);
  }

  // `visit` returns false when it has had enough.
  template <class Visit>
  void scan(const store::LaneInfo& lane, TimeRange range, Visit visit) {
    for (trace::LaneCursor cursor(reader_, lane.id, range); const auto slice = cursor.next();) {
      meter_.add(slice->rows().size());
      for (std::size_t index = slice->first; index < slice->last; ++index) {
        if (!visit(trace::Event{&lane, slice->chunk.get(), index})) return;
      }
    }
  }

  void add_children() {
    const std::uint32_t depth = reader_.lane(span().lane).depth;
    for (const store::LaneInfo& lane : reader_.span_lanes(span().track, depth + 1)) {
      scan(lane, during(), [&](const trace::Event& event) {
        return event.row().parent != span().id ||
               add_to(details_.children, most_, analysis::record_of(presenter_, event));
      });
    }
    std::ranges::stable_sort(details_.children.items, {}, &SpanRecord::start_ns);
  }

  // The span and its descendants that are launches.
  absl::flat_hash_map<SpanId, SpanRecord> find_calls() {
    absl::flat_hash_map<SpanId, SpanRecord> calls;
    absl::flat_hash_set<SpanId> inside;
    const std::uint32_t depth = reader_.lane(span().lane).depth;
    std::int64_t budget = kMostRowsRead / 8;
    for (const store::LaneInfo& lane : reader_.lanes_of(span().track)) {
      if (lane.kind != LaneKind::Span || lane.depth < depth) continue;
      if (budget <= 0) break;
      scan(lane, during(), [&](const trace::Event& event) {
        if (event.id() == span().id || inside.contains(event.row().parent)) {
          inside.insert(event.id());
          if (event.row().has(Row::kLaunch))
            calls.emplace(event.id(), analysis::record_of(presenter_, event));
        }
        return --budget > 0;
      });
    }
    details_.launches.has_more = budget <= 0;
    return calls;
  }

  void add_launches() {
    const std::vector<store::LaneInfo> streams = reader_.stream_lanes(span().process);
    if (streams.empty()) return;
    const absl::flat_hash_map<SpanId, SpanRecord> calls = find_calls();
    if (calls.empty()) return;
    const std::int64_t lag = reader_.state().launch_lag_ns;
    std::vector<Launch>& launches = details_.launches.items;
    for (const store::LaneInfo& lane : streams) {
      std::size_t in_lane = 0;
      scan(lane, {span().start_ns - lag, span().end_ns + lag + 1}, [&](const trace::Event& event) {
        const auto call = calls.find(event.row().parent);
        if (call == calls.end()) return true;
        launches.push_back({call->second, analysis::record_of(presenter_, event)});
        return ++in_lane <= most_;
      });
      std::ranges::stable_sort(launches, {}, [](const Launch& one) { return one.work.start_ns; });
      if (launches.size() <= most_) continue;
      launches.resize(most_);
      details_.launches.has_more = true;
    }
  }

  void add_allocations() {
    std::int64_t budget = kMostRowsRead;
    Some<SpanAllocation>& list = details_.allocations;
    for (trace::MemoryEventScan events(view_, {.range = during(), .process = span().process});
         !list.has_more && events.next(); meter_.add()) {
      const MemoryEvent& event = events.event();
      list.has_more = --budget == 0;
      if (event.track != span().track || !events.row().is_new_allocation()) continue;
      add_to(list, most_,
             {event.allocator, event.sequence + 1, event.time_ns, event.address, event.bytes,
              std::string(event.label)});
      list.has_more |= budget == 0;
    }
  }

  void add_autograd_links() {
    const std::string_view members =
        std::string_view(span().args).substr(1, span().args.size() - 2);
    if (const auto number = integer_member(members, kForwardSequenceKey))
      details_.forward = find_nearby(kSequenceKey, *number, true);
    if (const auto number = integer_member(members, kSequenceKey))
      details_.backward = find_nearby(kForwardSequenceKey, *number, false);
  }

  // An operator of the same process, looked for in ever longer stretches before or after the span.
  std::optional<SpanRecord> find_nearby(std::string_view key, std::int64_t number, bool before) {
    std::vector<store::LaneInfo> lanes;
    for (const Track& track : trace_.tracks()) {
      if (track.process != span().process || track.kind != TrackKind::Thread) continue;
      for (const store::LaneInfo& lane : reader_.lanes_of(track.id)) {
        if (lane.kind == LaneKind::Span) lanes.push_back(lane);
      }
    }
    constexpr std::int64_t kFurthestNs = std::int64_t{1} << 42;
    const std::int64_t start = span().start_ns;
    std::optional<SpanRecord> found;
    std::int64_t budget = 4 * kMostRowsRead;
    for (std::int64_t near = 0, far = 1 << 22; far <= kFurthestNs;
         near = std::exchange(far, 2 * far)) {
      const TimeRange range =
          before ? TimeRange{start - far, start - near} : TimeRange{start + near, start + far};
      for (const store::LaneInfo& lane : lanes) {
        scan(lane, range, [&](const trace::Event& event) {
          if (integer_member(event.arg_members(), key) == number)
            found = analysis::record_of(presenter_, event);
          return !found && --budget > 0;
        });
        if (found || budget <= 0) return found;
      }
    }
    return found;
  }

  const Trace& trace_;
  trace::View view_;
  store::StoreReader& reader_;
  trace::Presenter presenter_;
  trace::ProgressMeter meter_;
  std::size_t most_;
  SpanDetails details_;
};

}  // namespace

std::optional<SpanRecord> find_span(const Trace& trace, SpanId id) {
  store::StoreReader& reader = trace.view().reader();
  const std::optional<store::FoundRow> found = reader.find_row(id);
  if (!found) return std::nullopt;
  const store::LaneInfo lane = reader.lane(found->chunk->lane);
  if (lane.kind == LaneKind::Counter) return std::nullopt;
  trace::Presenter presenter(reader);
  const trace::Event event{&lane, found->chunk.get(), found->index};
  SpanRecord span = analysis::record_of(presenter, event);
  span.args = presenter.args(event);
  return span;
}

std::optional<SpanDetails> span_details(const Trace& trace, SpanId id, std::size_t most,
                                        const Progress& progress) {
  std::optional<SpanRecord> span = find_span(trace, id);
  if (!span) return std::nullopt;
  return Surroundings(trace, std::move(*span), most, progress).gather();
}

}  // namespace prof
