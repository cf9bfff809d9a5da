#include <fmt/format.h>
#include <prof/trace.hpp>

#include <algorithm>

#include "collector/base/units.hpp"
#include "collector/import/open.hpp"
#include "collector/store/catalog.hpp"
#include "collector/store/sources.hpp"
#include "collector/trace/event_scan.hpp"
#include "collector/trace/memory_scan.hpp"
#include "collector/trace/sweep.hpp"
#include "collector/trace/zoom_query.hpp"

namespace prof {
namespace {

using trace::EventScan;
using trace::Presenter;

store::Tally count_events(const trace::View& view, trace::ProgressMeter meter) {
  store::Tally tally;
  for (const LaneKind kind : {LaneKind::Span, LaneKind::Instant, LaneKind::Counter}) {
    for (EventScan scan(view, kind, {}); scan.next_slice();) {
      tally.add(kind, scan.slice().rows());
      meter.add(scan.slice().rows().size());
    }
  }
  return tally;
}

template <class Item>
void for_each(const trace::View& view, LaneKind kind, const Filter& filter,
              Item (Presenter::*present)(const trace::Event&),
              const std::function<void(const Item&)>& visit) {
  Presenter presenter(view.reader());
  for (EventScan scan(view, kind, filter); scan.next();) visit((presenter.*present)(scan.event()));
}

}  // namespace

Trace Trace::open(const std::filesystem::path& path, const Progress& progress) {
  return open_for_threads(path, 1, progress).front();
}

std::vector<Trace> Trace::open_for_threads(const std::filesystem::path& path, std::size_t count,
                                           const Progress& progress) {
  std::vector<Trace> traces;
  for (sqlite::Database& database : import::open_any(path, count, progress)) {
    auto reader = traces.empty() ? std::make_shared<store::StoreReader>(path, std::move(database))
                                 : std::make_shared<store::StoreReader>(traces[0].view().reader(),
                                                                        std::move(database));
    traces.push_back(Trace(std::make_shared<trace::View>(std::move(reader), TimeRange{})));
  }
  return traces;
}

Trace Trace::window(TimeRange range) const {
  return Trace(std::make_shared<trace::View>(view_->narrowed(range)));
}

const std::filesystem::path& Trace::path() const { return view_->reader().path(); }

TimeRange Trace::extent() const {
  const store::State& state = view_->reader().state();
  const std::int64_t start = std::clamp(view_->window().start_ns, state.start_ns, state.end_ns);
  return {.start_ns = start, .end_ns = std::clamp(view_->window().end_ns, start, state.end_ns)};
}

TraceInfo Trace::info() const {
  const store::StoreReader& reader = view_->reader();
  const store::Tally tally =
      view_->is_whole() ? reader.state().tally : count_events(*view_, {{}, 0});
  TraceInfo info{.format_version = static_cast<int>(store::kFormatVersion),
                 .complete = reader.state().complete,
                 .start_ns = extent().start_ns,
                 .duration_ns = extent().end_ns - extent().start_ns,
                 .tracks = reader.state().tracks,
                 .spans = tally.spans,
                 .unfinished_spans = tally.unfinished_spans,
                 .device_spans = tally.device_spans,
                 .instants = tally.instants,
                 .counter_samples = tally.counter_samples,
                 .stalls = tally.stalls,
                 .stall_ns = tally.stall_ns,
                 .warnings = store::read_warnings(reader.database()),
                 .properties = store::read_properties(reader.database())};
  for (const Loss& loss : losses()) info.dropped_events += loss.count;
  std::uint64_t sample_bytes = 0;
  for (const AllocatorInfo& allocator : allocators()) {
    const trace::MemoryWindow window(*view_, allocator.id);
    info.memory_events += window.last - window.first;
    sample_bytes = std::max(sample_bytes, allocator.sample_bytes);
    if (allocator.anomalies == 0) continue;
    info.warnings.push_back(
        fmt::format("{} had {}, such as a double free or an overlap; prof mem stats says where",
                    allocator.label(), count_of(allocator.anomalies, "anomaly", "anomalies")));
  }
  if (sample_bytes != 0) {
    info.warnings.push_back(fmt::format("the heap's figures are estimates, from a sample every {}",
                                        format_size(sample_bytes)));
  }
  if (reader.state().is_trimmed()) {
    info.warnings.push_back(fmt::format(
        "the first {} of the run were dropped, to keep the file under {}",
        format_duration(reader.state().start_ns), format_bytes(reader.state().keeps_last)));
  }
  if (!info.complete) {
    info.warnings.emplace_back(
        "the recording was cut short, or is still going on: the trace ends at its last commit");
  }
  return info;
}

std::vector<Process> Trace::processes() const {
  const TimeRange window = view_->window();
  std::vector<Process> processes = store::read_processes(view_->reader().database());
  std::erase_if(processes, [&](const Process& process) {
    return process.start_ns >= window.end_ns || process.end_ns < window.start_ns;
  });
  for (Process& process : processes) {
    process.start_ns = std::max(process.start_ns, window.start_ns);
    process.end_ns = std::min(process.end_ns, window.end_ns);
  }
  return processes;
}

std::vector<Device> Trace::devices() const {
  return store::read_devices(view_->reader().database());
}

std::vector<Track> Trace::tracks() const {
  std::vector<Track> tracks = store::read_tracks(view_->reader().database());
  if (view_->shows_all()) return tracks;
  store::StoreReader& reader = view_->reader();
  std::erase_if(tracks, [&](const Track& track) {
    return std::ranges::none_of(reader.lanes_of(track.id), [&](const store::LaneInfo& lane) {
      return trace::LaneCursor(reader, lane.id, view_->window()).next().has_value();
    });
  });
  return tracks;
}

std::vector<Loss> Trace::losses() const {
  std::vector<Loss> losses = store::read_losses(view_->reader().database());
  std::erase_if(losses, [&](const Loss& loss) {
    return !view_->window().overlaps(loss.time_ns, loss.time_ns);
  });
  return losses;
}

void Trace::for_each_span(const Filter& filter,
                          const std::function<void(const Span&)>& visit) const {
  for_each(*view_, LaneKind::Span, filter, &Presenter::span, visit);
}

void Trace::for_each_instant(const Filter& filter,
                             const std::function<void(const Instant&)>& visit) const {
  for_each(*view_, LaneKind::Instant, filter, &Presenter::instant, visit);
}

void Trace::for_each_counter_sample(const Filter& filter,
                                    const std::function<void(const CounterSample&)>& visit) const {
  for_each(*view_, LaneKind::Counter, filter, &Presenter::counter_sample, visit);
}

const std::vector<AllocatorInfo>& Trace::allocators() const { return view_->reader().allocators(); }

void Trace::for_each_memory_event(const Filter& filter,
                                  const std::function<void(const MemoryEvent&)>& visit) const {
  for (trace::MemoryEventScan scan(*view_, filter); scan.next();) visit(scan.event());
}

void Trace::for_each_memory_incident(
    AllocatorId allocator, const std::function<void(const MemoryIncident&)>& visit) const {
  store::Memo<store::SiteId, Site> sites;
  trace::MemoryWindow(*view_, allocator)
      .log.for_each_incident(view_->window(), [&](const store::StoredIncident& stored) {
        const store::Origin& origin = stored.about.origin;
        visit({.allocator = allocator,
               .sequence = stored.sequence,
               .time_ns = stored.about.time,
               .kind = stored.kind,
               .track = origin.track,
               .span = origin.span,
               .site = sites.get(origin.site,
                                 [&] { return store::read_site(view_->reader(), origin.site); }),
               .address = stored.about.address,
               .bytes = stored.about.bytes,
               .args = stored.args});
      });
}

void Trace::walk(TrackId track, const std::function<void(const Span&)>& visit) const {
  Presenter presenter(view_->reader());
  for (trace::Sweep sweep(*view_, track); sweep.next();) visit(presenter.span(sweep.event()));
}

std::vector<Lane> Trace::lanes(TrackId track) const {
  Presenter presenter(view_->reader());
  std::vector<Lane> lanes;
  for (const store::LaneInfo& lane : view_->reader().lanes_of(track)) {
    lanes.push_back({.id = lane.id,
                     .process = lane.process,
                     .track = lane.track,
                     .kind = lane.kind,
                     .depth = lane.depth,
                     .name = std::string(
                         lane.kind == LaneKind::Counter ? presenter.name(lane.name).text : "")});
  }
  return lanes;
}

Zoom Trace::zoom(LaneId lane, TimeRange range, std::int64_t resolution_ns) const {
  return trace::zoom(view_->reader(), lane, trace::intersect(range, view_->window()),
                     resolution_ns);
}

void Trace::check(const Progress& progress) const {
  store::StoreReader& reader = view_->reader();
  reader.check_all_but_chunks();
  for (const AllocatorInfo& allocator : allocators())
    store::MemoryReader(reader, allocator).check();
  const trace::View whole = view_->whole();
  store::Tally tally = count_events(whole, {progress, trace::expected_events(whole)});
  if (store::has_drifting_source(reader.database())) tally.stall_ns = reader.state().tally.stall_ns;
  if (tally != reader.state().tally && whole.is_whole()) {
    reader.throw_corrupt("it does not hold the events that it lists");
  }
}

}  // namespace prof
