#include "viewer/model/outline.hpp"

#include <fmt/format.h>
#include <prof/stacks.hpp>

#include <algorithm>
#include <map>

#include "viewer/model/text.hpp"

namespace prof::viewer {
namespace {

using Type = Source::Type;

enum class KeyKind : std::uint8_t { Process = 1, Track, Counter, Allocator };

template <class Id>
std::uint64_t key_of(KeyKind kind, Id id) {
  return static_cast<std::uint64_t>(kind) << 32 | static_cast<std::uint32_t>(id);
}

Source source_of(const Lane& lane, Type type) {
  return {.type = type, .id = static_cast<std::uint32_t>(lane.id), .track = lane.track};
}

Group counter_group(const Lane& lane) {
  return {key_of(KeyKind::Counter, lane.id), shown(lane.name), {source_of(lane, Type::Counter)}};
}

// Devices come before threads, which can be dozens of rows deep.
int rank_of(TrackKind kind) {
  constexpr std::array kOrder{TrackKind::Step, TrackKind::Stream, TrackKind::Thread,
                              TrackKind::Async};
  return static_cast<int>(std::ranges::find(kOrder, kind) - kOrder.begin());
}

QString title_of(const Process& process) {
  if (process.rank) return shown(fmt::format("{} (rank {})", process.name, *process.rank));
  return shown(process.pid != 0 ? fmt::format("{} ({})", process.name, process.pid) : process.name);
}

Group track_group(const Track& track, const std::vector<Lane>& lanes, bool is_sampled) {
  Group group{.key = key_of(KeyKind::Track, track.id), .title = shown(track.name)};
  const std::string tid = std::to_string(track.tid.value_or(0));
  if (track.kind == TrackKind::Thread && track.tid && !track.name.contains(tid))
    group.title += QString::fromStdString(fmt::format(" ({})", tid));
  if (is_sampled) group.rows.push_back({.type = Type::Samples, .track = track.id});
  for (const Lane& lane : lanes) {
    if (lane.kind == LaneKind::Span)
      group.rows.push_back(
          source_of(lane, track.kind == TrackKind::Step ? Type::Steps : Type::Spans));
  }
  for (const Lane& lane : lanes) {
    if (lane.kind == LaneKind::Instant) group.rows.push_back(source_of(lane, Type::Instants));
  }
  return group;
}

}  // namespace

Outline read_outline(const Trace& trace) {
  Outline outline;
  std::map<ProcessId, Section> sections;
  for (const Process& process : trace.processes()) {
    sections[process.id] = {.key = key_of(KeyKind::Process, process.id),
                            .process = process,
                            .title = title_of(process)};
  }
  const auto add = [&](ProcessId process, Group group, bool is_sampled = false) {
    if (group.rows.empty()) return;
    sections[process].groups.push_back(std::move(group));
    sections[process].has_only_samples &= is_sampled;
  };
  for (const AllocatorInfo& allocator : trace.allocators()) {
    if (allocator.events == 0) continue;
    add(allocator.process, {key_of(KeyKind::Allocator, allocator.id),
                            shown(allocator.label()),
                            {{Type::Memory, static_cast<std::uint32_t>(allocator.id)}}});
  }
  const std::vector<TrackId> sampled = sampled_tracks(trace);
  std::vector<Track> tracks = trace.tracks();
  std::ranges::stable_sort(tracks, {}, [](const Track& track) {
    // As unsigned, which puts those with none or a made-up one last.
    return std::tuple(rank_of(track.kind), track.device,
                      static_cast<std::uint64_t>(track.tid.value_or(-1)));
  });
  std::vector<std::pair<ProcessId, Group>> only_sampled;
  std::vector<std::pair<Lane, std::string>> counters;
  std::map<std::pair<ProcessId, std::string>, int> tracks_with;
  for (const Track& track : tracks) {
    const std::vector<Lane> lanes = trace.lanes(track.id);
    Group group = track_group(track, lanes, std::ranges::binary_search(sampled, track.id));
    if (track.kind == TrackKind::Step && outline.steps.empty() && group.rows.size() == 1) {
      outline.steps = group.rows;
    } else if (lanes.empty()) {
      only_sampled.emplace_back(track.process, std::move(group));
    } else {
      add(track.process, std::move(group));
    }
    for (const Lane& lane : lanes) {
      if (lane.kind != LaneKind::Counter) continue;
      counters.emplace_back(lane, track.name);
      ++tracks_with[{lane.process, lane.name}];
    }
  }
  for (auto& [process, group] : only_sampled) add(process, std::move(group), true);
  for (auto& [lane, track] : counters) {
    if (tracks_with[{lane.process, lane.name}] > 1)
      lane.name = fmt::format("{}: {}", track, lane.name);
    add(lane.process, counter_group(lane));
  }
  for (const Lane& lane : trace.lanes(TrackId{}))
    add(lane.process, counter_group(lane), lane.name.starts_with("process."));
  for (auto& [id, section] : sections) outline.sections.push_back(std::move(section));
  std::ranges::stable_partition(outline.sections,
                                [](const Section& section) { return !section.has_only_samples; });
  return outline;
}

}  // namespace prof::viewer
