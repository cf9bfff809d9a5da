#include "collector/drain/device_source.hpp"

#include <fmt/format.h>

#include "collector/base/json_report.hpp"

namespace prof::drain {
namespace {

constexpr std::size_t kNodesPerGeneration = 450'000;
// Past this they are all closed, and a stream that is still in use gets a second track.
constexpr std::size_t kMaxOpenTracks = 8192;
constexpr std::int64_t kNoStream = -1;
constexpr std::int64_t kOverhead = -2;

}  // namespace

void DeviceSource::set_type(std::string_view type) { type_ = to_utf8(type.substr(0, 31)); }

Device& DeviceSource::device(std::uint32_t ordinal) {
  const auto [entry, is_new] = devices_.try_emplace(ordinal);
  if (is_new)
    builder_.put_device(
        entry->second = {.process = process_, .type = type_, .ordinal = ordinal, .name = type_});
  return entry->second;
}

void DeviceSource::describe(std::uint32_t ordinal, const prof_device_info& info) {
  const Json properties = to_json(info);
  Device& described = device(ordinal);
  described.name = properties.value("name", type_);
  described.properties = dump(properties);
  builder_.put_device(described);
}

void DeviceSource::report_usage(std::uint32_t ordinal, std::int64_t time, std::int64_t used_bytes,
                                std::int64_t busy_percent) {
  for (const auto& [counter, value] :
       {std::pair("used_bytes", used_bytes), std::pair("busy_percent", busy_percent)}) {
    if (value < 0) continue;
    builder_.sample(process_,
                    builder_.intern(fmt::format("{}.{}", device(ordinal).label(), counter)), time,
                    static_cast<double>(value));
  }
}

void DeviceSource::add_clock_pair(std::uint32_t ordinal, std::uint64_t device_ns,
                                  std::uint64_t monotonic_ns) {
  clocks_[ordinal].add(device_ns, monotonic_ns);
}

const DeviceClock& DeviceSource::clock_of(const prof_work& work) const {
  if (work.on_host_clock != 0) return host_clock_;
  auto clock = clocks_.find(work.device);
  if (clock == clocks_.end()) clock = clocks_.find(PROF_ALL_DEVICES);
  return clock != clocks_.end() ? clock->second : host_clock_;
}

void DeviceSource::set_capturing_scope(std::uint64_t node, std::optional<store::NameId> scope) {
  auto& [latest, earlier] = scopes_by_node_;
  earlier.erase(node);
  latest.erase(node);
  if (!scope) return;
  if (latest.size() == kNodesPerGeneration) earlier = std::exchange(latest, {});
  latest[node] = *scope;
}

std::optional<store::NameId> DeviceSource::capturing_scope(std::uint64_t node) const {
  for (const auto& scopes : scopes_by_node_) {
    if (const auto found = scopes.find(node); found != scopes.end()) return found->second;
  }
  return std::nullopt;
}

tree::StreamBuilder& DeviceSource::track_for(const prof_work& work) {
  std::pair<std::uint32_t, std::int64_t> key(work.device,
                                             is_moment(work) ? kNoStream : work.stream);
  if (work.kind == PROF_WORK_OVERHEAD) key = {0, kOverhead};
  if (const auto found = tracks_.find(key); found != tracks_.end()) return *found->second;

  if (tracks_.size() == kMaxOpenTracks) close_tracks();
  Track track{.process = process_, .kind = TrackKind::Async, .name = type_ + " tracing"};
  if (key.second != kOverhead) {
    track = track_of(device(work.device),
                     key.second != kNoStream ? std::optional(key.second) : std::nullopt);
  }
  return *(tracks_[key] = &builder_.add_stream(std::move(track)));
}

void DeviceSource::add_memory(const prof_work& work, const store::MemoryRow& row) {
  if (work.kind == PROF_WORK_FREE) return memory_.free(row);
  const bool is_on_host = work.target == PROF_MEMORY_PAGEABLE ||
                          work.target == PROF_MEMORY_PINNED || work.target == PROF_MEMORY_MAPPED;
  memory_.allocate(type_ + ' ' + memory_value(work.target),
                   is_on_host ? "host" : device(work.device).label(), row);
}

void DeviceSource::close() {
  close_tracks();
  memory_.close();
}

void DeviceSource::close_tracks() {
  for (const auto& [key, track] : tracks_) builder_.close_stream(*track);
  tracks_.clear();
}

}  // namespace prof::drain
