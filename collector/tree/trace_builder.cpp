#include "collector/tree/trace_builder.hpp"

namespace prof::tree {
namespace {

using store::LaneWriter;
using store::PathId;
using store::Row;

// With more call paths than this, none are stored, and a reader adds them up from the spans.
constexpr std::size_t kMaxStoredPaths = 100'000;
constexpr std::size_t kMaxWarnings = 100;

}  // namespace

TraceBuilder::TraceBuilder(const std::filesystem::path& path,
                           const std::filesystem::path& shown_path, store::WriteMode mode)
    : store_(path, shown_path, mode), paths_(kMaxStoredPaths) {}

Process& TraceBuilder::add_process(Process process) {
  const ProcessId id = process.id = ProcessId{++process_count_};
  return processes_
      .emplace(id, LiveProcess{.process = std::move(process),
                               .samples = CounterLanes(store_.lanes(), id, TrackId{})})
      .first->second.process;
}

void TraceBuilder::close_process(ProcessId id, std::int64_t time) {
  LiveProcess& live = processes_.at(id);
  live.process.end_ns = std::max({time, live.process.start_ns, live.process.end_ns});
  reach(live.process.end_ns);
  store_.put(live.process);
  if (store::SizeLimit* limit = store_.size_limit()) limit->note_exit(id, live.process.end_ns);
  live.samples.close();
  processes_.erase(id);
}

void TraceBuilder::sample(ProcessId id, store::NameId counter, std::int64_t time, double value) {
  reach(time);
  processes_.at(id).samples.add(counter, time, value);
}

TrackBuilder& TraceBuilder::add_track(Track track) {
  const TrackId id = track.id = TrackId{++track_count_};
  return tracks_.try_emplace(tracks_.end(), id, store_, paths_, std::move(track))->second;
}

TrackBuilder& TraceBuilder::add_thread(ProcessId process, std::uint32_t tid) {
  Thread& thread = processes_.at(process).threads[tid];
  if (thread.track == TrackId{} || thread.has_had_builder) {
    thread.track = TrackId{++track_count_};
    thread.stored_name.reset();
  }
  thread.has_had_builder = true;
  const Track track{.id = thread.track, .process = process, .kind = TrackKind::Thread, .tid = tid};
  return tracks_.try_emplace(track.id, store_, paths_, track).first->second;
}

void TraceBuilder::add_sample(ProcessId process, std::uint32_t tid, std::string_view name,
                              store::SampleRow sample) {
  Thread& thread = processes_.at(process).threads[tid];
  if (thread.track == TrackId{}) thread.track = TrackId{++track_count_};
  if (store::SizeLimit* limit = store_.size_limit();
      limit != nullptr && !limit->note_use(thread.track, sample.time))
    thread.stored_name.reset();
  if (const auto builder = tracks_.find(thread.track); builder != tracks_.end()) {
    builder->second.announce();
  } else if (!thread.stored_name || (!thread.has_had_builder && thread.stored_name != name)) {
    thread.stored_name = name;
    store_.put(Track{thread.track, process, TrackKind::Thread, std::string(name), tid});
  }
  sample.track = thread.track;
  reach(sample.time + 1);
  store_.samples().add(sample);
}

void TraceBuilder::close_track(TrackBuilder& track, std::int64_t time) {
  LiveProcess& live = processes_.at(track.track().process);
  const auto thread = live.threads.find(track.track().tid.value_or(0));
  if (thread != live.threads.end() && thread->second.track == track.track().id &&
      track.is_announced())
    thread->second.stored_name.emplace();
  Process& process = live.process;
  process.end_ns = std::max({process.end_ns, time, track.last_time()});
  reach(process.end_ns);
  if (store::SizeLimit* limit = store_.size_limit())
    limit->note_use(track.track().id, std::max(time, track.last_time()));
  track.close(time);
  tracks_.erase(TrackId{track.track().id});
}

void TraceBuilder::put_device(Device& device) {
  if (device.id == DeviceId{}) device.id = DeviceId{++device_count_};
  store_.put(device);
}

StreamBuilder& TraceBuilder::add_stream(Track track) {
  const TrackId id = track.id = TrackId{++track_count_};
  store_.put(track);
  return streams_.try_emplace(streams_.end(), id, store_, paths_, track)->second;
}

void TraceBuilder::close_stream(StreamBuilder& stream) {
  reach(stream.last_time());
  if (store::SizeLimit* limit = store_.size_limit())
    limit->note_use(stream.track(), stream.last_time());
  stream.close();
  streams_.erase(stream.track());
}

MemoryBuilder& TraceBuilder::add_allocator(AllocatorInfo info) {
  const AllocatorId id = info.id = AllocatorId{++allocator_count_};
  return allocators_.try_emplace(allocators_.end(), id, store_, std::move(info))->second;
}

void TraceBuilder::close_allocator(MemoryBuilder& allocator) {
  reach(allocator.writer().last_time());
  allocator.writer().flush();
  allocators_.erase(AllocatorId{allocator.writer().info().id});
}

store::SiteId TraceBuilder::add_site(PathId path) {
  const std::vector<store::PathTotals::Node>& nodes = paths_.nodes();
  sites_.resize(nodes.size());
  std::vector<std::size_t> missing;
  std::size_t known = store::number(path);
  for (; known >= store::PathTotals::kFirstNode && sites_[known] == store::SiteId{};
       known = store::number(nodes[known].parent)) {
    missing.push_back(known);
  }
  store::SiteId site = sites_[known];
  for (; !missing.empty(); missing.pop_back())
    sites_[missing.back()] = site = sites().child(site, nodes[missing.back()].name);
  return site;
}

void TraceBuilder::lose(ProcessId process, std::string_view cause, std::int64_t count,
                        std::int64_t time) {
  const auto [entry, is_new] = losses_.try_emplace({process, std::string(cause)});
  if (is_new) entry->second = {.process = process, .cause = std::string(cause), .time_ns = time};
  entry->second.count += count;
}

void TraceBuilder::warn(std::string_view text) {
  if (warnings_.size() > kMaxWarnings || !warnings_.emplace(text).second) return;
  store_.add_warning(warnings_.size() <= kMaxWarnings ? text : "further warnings were left out");
}

void TraceBuilder::keep_under_limit(std::int64_t settled) {
  store::SizeLimit* limit = store_.size_limit();
  if (limit == nullptr) return;
  if (!limit->enforce(settled,
                      [this](TrackId id) { return tracks_.contains(id) || streams_.contains(id); }))
    warn(
        "the trace outgrew --keep-last: its live blocks and their stacks, which are never dropped, "
        "need more room");
  if (store_.names().is_out_of_room())
    warn(
        "names took an eighth of --keep-last, so later ones count as one; give ids as arguments, "
        "not in names");
}

void TraceBuilder::flush_losses() {
  for (const auto& [key, loss] : losses_) store_.add(loss);
  losses_.clear();
  if (sites().has_overflowed() && !std::exchange(has_warned_of_sites_, true)) {
    warn(
        "the run has more than a million sites or 7 million frames; later ones count as their "
        "scopes or their callers");
  }
}

const store::PathTotals* TraceBuilder::paths_if_whole() const {
  return paths_.omitted_spans() == 0 ? &paths_ : nullptr;
}

void TraceBuilder::commit(std::int64_t time) {
  for (const auto& [id, stream] : streams_) reach(stream.last_time());
  for (auto& [id, allocator] : allocators_) {
    reach(allocator.writer().last_time());
    allocator.writer().flush();
  }
  for (const auto& [id, track] : tracks_) time = std::max(time, track.last_time());
  for (auto& [id, live] : processes_) {
    Process process = live.process;
    process.end_ns = std::max(time, process.start_ns);
    store_.put(process);
  }
  flush_losses();
  store_.lanes().flush();

  // The open spans count in the stored paths, and come out again until they end.
  for (const auto& [id, track] : tracks_) {
    track.for_each_open(
        time, [this](LaneWriter& lane, const Row& row, PathId path, std::string_view args) {
          store_.lanes().add_open_span(lane, row, args);
          paths_.add(path, row);
        });
  }
  store_.commit({.start_ns = 0, .end_ns = std::max(end_ns_, time)}, paths_if_whole());
  for (const auto& [id, track] : tracks_) {
    track.for_each_open(time, [this](LaneWriter&, const Row& row, PathId path, std::string_view) {
      paths_.add(path, row, -1);
    });
  }
}

void TraceBuilder::close(std::int64_t time) {
  while (!tracks_.empty()) close_track(tracks_.begin()->second, time);
  while (!streams_.empty()) close_stream(streams_.begin()->second);
  while (!allocators_.empty()) close_allocator(allocators_.begin()->second);
  while (!processes_.empty()) close_process(processes_.begin()->first, time);
  flush_losses();
  store_.close(extent_.value_or(TimeRange{.start_ns = 0, .end_ns = reach(time)}), paths_if_whole());
}

}  // namespace prof::tree
