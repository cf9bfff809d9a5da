// A picture of the whole run, from the zoom summaries.
#include <prof/navigation.hpp>

#include <array>
#include <random>
#include <set>

#include "collector/store/samples.hpp"
#include "collector/trace/event_scan.hpp"
#include "collector/trace/stretches.hpp"
#include "collector/trace/zoom_query.hpp"

namespace prof {
namespace {

// With many lanes, each is read more coarsely, which takes no chunk to be decoded.
constexpr std::int64_t kCellsInAll = 1 << 13;
constexpr std::int64_t kFewestCellsInLane = 32;

struct Sampled {
  LaneId lane{};
  std::optional<DeviceId> device;  // of a stream
  double weight = 1;               // how many lanes it stands for
};

// The lanes of streams and the others each get half, since a few streams may do all the work.
std::vector<Sampled> sample_lanes(const Trace& trace, std::size_t most) {
  std::array<std::vector<Sampled>, 2> sorts;
  for (const Track& track : trace.tracks()) {
    if (track.kind == TrackKind::Step) continue;
    const bool is_stream = track.kind == TrackKind::Stream;
    for (const store::LaneInfo& lane : trace.view().reader().lanes_of(track.id)) {
      if (lane.kind != LaneKind::Span) continue;
      sorts.at(is_stream ? 1 : 0)
          .push_back({lane.id, is_stream ? std::optional(track.device) : std::nullopt});
    }
  }
  std::vector<Sampled> chosen;
  std::minstd_rand random;  // NOLINT(*-seed): the picture is to be the same each time.
  for (const std::vector<Sampled>& all : sorts) {
    const std::size_t first = chosen.size();
    const std::size_t count = std::min(all.size(), std::max<std::size_t>(most / 2, 1));
    std::ranges::sample(all, std::back_inserter(chosen), static_cast<std::ptrdiff_t>(count),
                        random);
    for (Sampled& one : std::span(chosen).subspan(first))
      one.weight = static_cast<double>(all.size()) / static_cast<double>(count);
  }
  return chosen;
}

// Shares `amount` among the stretches that the cell lies in.
void spread(const store::Cell& cell, double amount, const trace::Stretches& stretches,
            std::vector<Activity>& activity, double Activity::* field) {
  const std::size_t first = stretches.index_of(cell.start);
  const std::size_t last = stretches.index_of(cell.end);
  if (first == last) {
    activity[first].*field += amount;
    return;
  }
  for (std::size_t index = first; index <= last; ++index) {
    const std::int64_t part = std::min(cell.end, stretches.start_of(index + 1)) -
                              std::max(cell.start, stretches.start_of(index));
    activity[index].*field +=
        amount * static_cast<double>(part) / static_cast<double>(cell.end - cell.start);
  }
}

}  // namespace

std::vector<Activity> summarize_activity(const Trace& trace, std::size_t count,
                                         std::size_t most_lanes, const Progress& progress) {
  std::vector<Activity> activity(count);
  if (count == 0) return activity;
  store::StoreReader& reader = trace.view().reader();
  trace::Presenter presenter(reader);
  const TimeRange extent = trace.extent();
  const trace::Stretches stretches(extent, count);
  const auto lanes = sample_lanes(trace, most_lanes);
  std::set<DeviceId> working;
  const unsigned shift = store::Fold::shift_for(
      extent.end_ns - extent.start_ns,
      std::min(std::max(kCellsInAll / (std::ssize(lanes) + 1), kFewestCellsInLane),
               2 * static_cast<std::int64_t>(count)));
  for (std::int64_t done = 0; const auto& [lane, device, weight] : lanes) {
    if (progress) progress(done++, std::ssize(lanes));
    for (const store::Cell& cell :
         trace::zoom_cells(reader, lane, {extent.start_ns, extent.end_ns + 1}, shift)) {
      activity[stretches.index_of(cell.start)].has_stall |= cell.has(store::Row::kStall);
      activity[stretches.index_of(cell.end)].has_unfinished |= cell.has(store::Row::kUnfinished);
      if (!device) {
        spread(cell, weight * static_cast<double>(cell.count), stretches, activity,
               &Activity::host_spans);
      } else if (const Kind kind = presenter.name(cell.name).kind;
                 kind == Kind::Kernel || kind == Kind::Memcpy || kind == Kind::Memset) {
        working.insert(device.value_or(DeviceId{}));
        spread(cell, weight * static_cast<double>(cell.busy), stretches, activity,
               &Activity::device_share);
      }
    }
  }
  if (lanes.empty()) {
    trace::ProgressMeter meter(progress, reader.state().samples);
    for (store::SampleScan scan(reader, trace.view().window()); scan.next(); meter.add())
      ++activity[stretches.index_of(scan.row().time)].host_spans;
  }
  const double devices = std::max(1.0, static_cast<double>(working.size()));
  for (std::size_t index = 0; index < count; ++index) {
    const auto length =
        static_cast<double>(stretches.start_of(index + 1) - stretches.start_of(index));
    activity[index].device_share =
        std::min(1.0, activity[index].device_share / std::max(length, 1.0) / devices);
  }
  return activity;
}

}  // namespace prof
