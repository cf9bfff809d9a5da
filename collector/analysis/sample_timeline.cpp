// One thread's CPU samples over time.
#include <prof/stacks.hpp>

#include "collector/store/memory_reader.hpp"
#include "collector/store/samples.hpp"
#include "collector/trace/view.hpp"

namespace prof {
namespace {

// The samples whose periods overlap a range.
store::SampleScan scan_of(const Trace& trace, TimeRange range, std::int64_t period_ns) {
  range.end_ns = std::min(range.end_ns, store::kMaxTimeNs) + period_ns;
  return {trace.view().reader(), trace::intersect(range, trace.view().window())};
}

// The one that has its self time, as in summarize_samples().
store::LabelId function_of(store::StoreReader& reader, store::FrameId stack) {
  while (stack != store::FrameId{}) {
    const store::FrameNode node = reader.frame(stack);
    if (!node.is_inlined) return node.function;
    stack = node.parent;
  }
  return {};
}

}  // namespace

std::vector<TrackId> sampled_tracks(const Trace& trace) {
  return store::read_sampled_tracks(trace.view().reader().database());
}

Zoom zoom_samples(const Trace& trace, TrackId track, TimeRange range, std::int64_t resolution_ns) {
  store::StoreReader& reader = trace.view().reader();
  const std::int64_t period = sampling_of(trace).period_ns;
  const std::int64_t step = std::max<std::int64_t>(resolution_ns, 1);
  absl::flat_hash_map<store::LabelId, std::uint32_t> indexes;
  Zoom zoom;
  std::int64_t until = std::max<std::int64_t>(range.start_ns, 0);
  for (store::SampleScan scan = scan_of(trace, range, period); scan.next();) {
    if (scan.row().track != track) continue;
    const std::int64_t start = std::max(scan.row().time - period, until);
    const std::int64_t end = std::min(scan.row().time, range.end_ns);
    if (start >= end) continue;
    ZoomCell* last = zoom.cells.empty() ? nullptr : &zoom.cells.back();
    const bool is_too_close = last != nullptr && end - last->start_ns <= step;
    if (!is_too_close) {
      const store::LabelId function = function_of(reader, scan.row().stack);
      const auto [index, is_new] = indexes.try_emplace(function, zoom.names.size());
      if (is_new) zoom.names.push_back({store::read_label(reader, function)});
      if (last == nullptr || last->count > 1 || last->name != index->second ||
          start - until > period / 2) {
        last = &zoom.cells.emplace_back(ZoomCell{.start_ns = start,
                                                 .count = 1,
                                                 .longest = static_cast<SpanId>(start),
                                                 .name = index->second});
      }
    }
    last->count += is_too_close ? 1 : 0;
    last->busy_ns += end - start;
    last->end_ns = until = end;
  }
  return zoom;
}

std::optional<Sample> find_sample(const Trace& trace, TrackId track, TimeRange range) {
  store::StoreReader& reader = trace.view().reader();
  for (store::SampleScan scan = scan_of(trace, range, sampling_of(trace).period_ns); scan.next();) {
    if (scan.row().track != track) continue;
    return Sample{scan.row().time,
                  store::describe_stack(
                      scan.row().stack, [&](store::FrameId id) { return reader.frame(id); },
                      [&](store::LabelId label) { return store::read_label(reader, label); })};
  }
  return std::nullopt;
}

}  // namespace prof
