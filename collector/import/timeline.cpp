#include "collector/import/timeline.hpp"

#include <bit>
#include <cstring>

#include "collector/trace/view.hpp"

namespace prof::import {
namespace {

constexpr std::size_t kHostBudgetBytes = 128 << 20;
constexpr std::size_t kDeviceBudgetBytes = 48 << 20;

}  // namespace

Timeline::Timeline(const Source& source, tree::TraceBuilder& builder)
    : source_(source),
      builder_(builder),
      host_events_(source.scratch_folder, kHostBudgetBytes),
      device_events_(source.scratch_folder, kDeviceBudgetBytes) {}

Process& Timeline::add_process(Process process, bool is_timed) {
  Process& added = builder_.add_process(std::move(process));
  processes_[added.id] = {.process = &added, .is_timed = is_timed};
  return added;
}

Timeline::TrackRef Timeline::add_track(Track track, Layout layout, std::uint32_t space) {
  tracks_.push_back({.track = std::move(track), .layout = layout, .space = space});
  return static_cast<TrackRef>(tracks_.size() - 1);
}

// Whatever is not a span comes after the spans that start with it, and so is inside them.
void Timeline::add(std::int64_t time, const Event& event, std::string_view rest) {
  const std::int64_t last = event.end != kNever ? event.end : time;
  if (time < -kMaxTime || last > kMaxTime || last < time)
    throw Error("an event has an impossible time");
  reach(event.track, time);
  reach(event.track, last);
  const TrackState& state = tracks_[store::number(event.track)];
  const std::int64_t rank = event.type != Type::Span ? INT64_MAX : trusts_order_ ? 0 : -event.end;
  (state.layout == Layout::Nested ? host_events_ : device_events_)
      .add({time, rank}, {reinterpret_cast<const char*>(&event), sizeof event}, rest);
}

void Timeline::add_span(const Span& span, std::string_view args) {
  add(span.start,
      {span.end, span.correlation.value_or(0), span.track, span.name, span.depth ? *span.depth : -1,
       Type::Span, span.correlation.has_value(), static_cast<std::uint16_t>(span.flags)},
      args);
}

void Timeline::add_instant(TrackRef track, store::NameId name, std::int64_t time,
                           std::string_view args, std::optional<std::uint64_t> correlation) {
  add(time,
      {time, correlation.value_or(0), track, name, -1, Type::Instant, correlation.has_value()},
      args);
}

void Timeline::add_counter(TrackRef track, store::NameId name, std::int64_t time, double value) {
  add(time, {time, std::bit_cast<std::uint64_t>(value), track, name, -1, Type::Counter}, {});
}

void Timeline::add_note(TrackRef track, std::int64_t time, std::string_view note,
                        std::optional<std::uint64_t> correlation) {
  add(time, {time, correlation.value_or(0), track, {}, -1, Type::Note, correlation.has_value()},
      note);
}

void Timeline::add_loose_note(TrackRef track, std::int64_t time, std::string_view note) {
  add(time, {time, 0, track, {}, -1, Type::LooseNote}, note);
}

void Timeline::reach(TrackRef track, std::int64_t time) {
  TrackState& state = tracks_[store::number(track)];
  state.first = std::min(state.first, time);
  state.last = std::max(state.last, time);
}

// Returns the last time of all.
std::int64_t Timeline::time_processes() {
  for (auto& [id, state] : processes_) {
    if (!state.is_timed) state.process->start_ns = INT64_MAX;
  }
  std::int64_t end = 0;
  for (const TrackState& track : tracks_) {
    if (track.first > track.last) continue;
    if (track.first < origin_ || track.last - origin_ >= store::kMaxTimeNs)
      throw Error("its events are more than 70 years apart, or before its start");
    const auto [process, is_timed] = processes_.at(track.track.process);
    if (!is_timed) process->start_ns = std::min(process->start_ns, track.first - origin_);
    process->end_ns = std::max(process->end_ns, track.last - origin_);
  }
  for (auto& [id, state] : processes_) {
    Process& process = *state.process;
    process.end_ns = std::clamp<std::int64_t>(process.end_ns, 0, store::kMaxTimeNs - 1);
    process.start_ns = std::clamp<std::int64_t>(process.start_ns, 0, process.end_ns);
    end = std::max(end, process.end_ns);
  }
  return end;
}

std::int64_t Timeline::build(std::optional<std::int64_t> origin, const NoteReader& read_note) {
  std::int64_t first = INT64_MAX;
  for (const TrackState& track : tracks_) first = std::min(first, track.first);
  origin_ = origin.value_or(first != INT64_MAX ? first : 0);
  read_note_ = &read_note;
  const std::int64_t end = time_processes();

  // Reading the file was the first half.
  const std::int64_t count = host_events_.count() + device_events_.count();
  trace::ProgressMeter meter(source_.progress, 2 * count);
  meter.add(static_cast<std::size_t>(count));
  const auto build_one = [&](const Sorter::Key& key, std::string_view record) {
    Event event{};
    std::memcpy(&event, record.data(), sizeof event);
    record.remove_prefix(sizeof event);
    TrackState& state = tracks_[store::number(event.track)];
    const std::int64_t time = key.first - origin_;
    event.end = event.end == kNever ? processes_.at(state.track.process).process->end_ns
                                    : event.end - origin_;
    if (event.type == Type::Counter) {
      builder_.sample(state.track.process, event.name, time, std::bit_cast<double>(event.value));
    } else if (event.type == Type::LooseNote) {
      read_note(time, state.track.process, {}, record);
    } else if (state.layout == Layout::Nested) {
      build_nested(state, time, event, record);
    } else {
      build_flat(state, time, event, record);
    }
    meter.add();
  };
  host_events_.drain(build_one);
  for (TrackState& state : tracks_) {
    while (!state.open.empty()) end_innermost(state, INT64_MAX);
    if (state.nested != nullptr) builder_.close_track(*state.nested, 0);
  }
  device_events_.drain(build_one);
  for (const TrackState& state : tracks_) {
    if (state.flat != nullptr) builder_.close_stream(*state.flat);
  }
  for (const auto& [id, state] : processes_) builder_.close_process(id, 0);
  return end;
}

void Timeline::end_innermost(TrackState& state, std::int64_t now) {
  const std::int64_t end = state.open.back().end;
  state.open.pop_back();
  end <= now ? state.nested->end_innermost(end) : state.nested->end_innermost_later(now, end);
}

void Timeline::build_nested(TrackState& state, std::int64_t time, const Event& event,
                            std::string_view rest) {
  if (state.nested == nullptr) state.nested = &builder_.add_track(state.track);
  // What has no length is inside a span that ends with it, but two such spans are side by side.
  const auto is_held_by = [&](const Open& open) {
    if (event.end > open.end) return false;
    if (event.depth >= 0) return std::ssize(state.open) <= event.depth;
    return event.type != Type::Span || open.start < open.end;
  };
  while (!state.open.empty() && !is_held_by(state.open.back())) end_innermost(state, time);

  if (event.type == Type::Span) return begin(state, {time, event.end}, event, rest);
  if (event.type == Type::Instant) return state.nested->instant(event.name, time, rest);
  (*read_note_)(time, state.track.process, builder_.origin_on(*state.nested), rest);
}

void Timeline::begin(TrackState& state, Open span, const Event& event, std::string_view args) {
  tree::TrackBuilder& track = *state.nested;
  if (!track.begin(event.name, span.start, ++tokens_, event.flags))
    return builder_.lose(state.track.process, cause::kTooDeep, 1, span.start);
  state.open.push_back(span);
  if (!args.empty()) track.args_of(tokens_)->add(args);
  if (!event.has_correlation) return;
  if (const auto launch = track.mark_as_launch())
    launches_.add(launch_space(state.space), event.value, *launch);
}

void Timeline::build_flat(TrackState& state, std::int64_t time, const Event& event,
                          std::string_view rest) {
  const tree::StreamBuilder::Launch launch =
      event.has_correlation ? launches_.find(launch_space(state.space), event.value, time)
                            : std::nullopt;
  if (event.type == Type::Note) {
    store::Origin origin;
    if (launch) origin = {.span = launch->id, .site = builder_.site_of(launch->path)};
    return (*read_note_)(time, state.track.process, origin, rest);
  }
  if (state.flat == nullptr) state.flat = &builder_.add_stream(state.track);
  const store::Row row{.start = time, .end = event.end, .name = event.name, .bits = event.flags};
  if (event.type == Type::Instant) return state.flat->add_instant(row, launch, rest);
  // Only on a stream does a reader look for a span's parent on another track.
  state.flat->add_span(row, state.track.kind == TrackKind::Stream ? launch : std::nullopt, rest);
}

std::uint32_t Timeline::launch_space(std::uint32_t space) {
  const auto [entry, is_new] = launch_spaces_.try_emplace(space);
  if (is_new) entry->second = launches_.new_space();
  return entry->second;
}

}  // namespace prof::import
