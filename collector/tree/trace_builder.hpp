#pragma once

#include <prof/model.hpp>

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "collector/base/loss_causes.hpp"
#include "collector/store/store_writer.hpp"
#include "collector/tree/counter_lanes.hpp"
#include "collector/tree/memory_builder.hpp"
#include "collector/tree/stream_builder.hpp"
#include "collector/tree/track_builder.hpp"

namespace prof::tree {

constexpr std::string_view kStallName = "prof: waiting for the collector";

// The one way into a trace: processes, their tracks, and what was lost on the way.
class TraceBuilder {
 public:
  // `path` is an empty trace. `shown_path` is its name in messages.
  TraceBuilder(const std::filesystem::path& path, const std::filesystem::path& shown_path,
               store::WriteMode mode);

  store::NameId intern(std::string_view text, Kind kind = Kind::Scope) {
    return store_.names().intern({.text = text, .kind = kind});
  }

  std::string text_of(store::NameId name) { return store_.names().text_of(name); }

  // Gives the process its id. The caller keeps the result up to date until close_process().
  Process& add_process(Process process);
  // Its tracks must be closed first.
  void close_process(ProcessId id, std::int64_t time);
  void sample(ProcessId id, store::NameId counter, std::int64_t time, double value);

  // Valid until close_track().
  TrackBuilder& add_track(Track track);
  // As add_track(). A thread has one track for its scopes and its samples, whichever come first.
  TrackBuilder& add_thread(ProcessId process, std::uint32_t tid);
  void close_track(TrackBuilder& track, std::int64_t time);

  // `name` is the kernel's for the thread. The sample's track is filled in here.
  void add_sample(ProcessId process, std::uint32_t tid, std::string_view name,
                  store::SampleRow sample);
  // For a copy.
  void restate_sample(const store::SampleRow& sample) { store_.samples().add(sample); }

  // Gives the device its id if it has none.
  void put_device(Device& device);
  // For events that are whole when they arrive, in any order. Valid until close_stream().
  StreamBuilder& add_stream(Track track);
  void close_stream(StreamBuilder& stream);

  // Gives the allocator its id. Valid until close_allocator().
  MemoryBuilder& add_allocator(AllocatorInfo info);
  void close_allocator(MemoryBuilder& allocator);
  store::SiteWriter& sites() { return store_.sites(); }
  store::SiteId site_of(store::PathId path) {
    const std::size_t index = store::number(path);
    if (index < sites_.size() && sites_[index] != store::SiteId{}) return sites_[index];
    return index < store::PathTotals::kFirstNode ? store::SiteId{} : add_site(path);
  }
  // Of blocks that were made where the trace cannot see.
  store::Origin unseen_origin() {
    return {.site = sites().child({}, intern("(before the recording)"))};
  }
  store::Origin origin_on(TrackBuilder& track) {
    const TrackBuilder::Anchor anchor = track.anchor();
    return {.span = anchor.id,
            .site = anchor.path != store::PathId::Omitted ? site_of(anchor.path)
                                                          : sites().child({}, anchor.name),
            .track = track.track().id};
  }

  void lose(ProcessId process, std::string_view cause, std::int64_t count, std::int64_t time);
  // For a copy: it is not merged with others of its cause.
  void restate(const Loss& loss) { store_.add(loss); }
  // Each text once.
  void warn(std::string_view text);
  void set_property(std::string_view key, std::string_view value) {
    store_.put_property(key, value);
  }

  // For what has no order or tree, such as artifacts.
  store::StoreWriter& store() { return store_; }
  // Drops what is oldest, if the trace has a limit. All events up to `settled` have been given.
  void keep_under_limit(std::int64_t settled);

  // A moment that is worth keeping. Of those since the last take_trigger(), the first counts.
  struct Trigger {
    std::int64_t time;
    std::string reason;
  };
  void trigger(Trigger trigger) {
    if (!trigger_) trigger_ = std::move(trigger);
  }
  std::optional<Trigger> take_trigger() { return std::exchange(trigger_, std::nullopt); }

  [[nodiscard]] std::int64_t bytes_written() const { return store_.bytes_written(); }

  // Leaves a trace that holds everything so far, with the open spans lasting until `time`.
  void commit(std::int64_t time);
  // For a copy of a part of a trace. It is then not that of the events.
  void set_extent(TimeRange extent) { extent_ = extent; }
  void close(std::int64_t time);
  void abandon(std::string_view reason) noexcept { store_.abandon(reason); }

 private:
  struct Thread {
    TrackId track{};
    bool has_had_builder = false;
    std::optional<std::string> stored_name{};
  };
  struct LiveProcess {
    Process process;
    CounterLanes samples;
    absl::flat_hash_map<std::int64_t, Thread> threads{};  // the latest with each tid
  };

  store::SiteId add_site(store::PathId path);
  void flush_losses();
  std::int64_t reach(std::int64_t time) { return end_ns_ = std::max(end_ns_, time); }
  [[nodiscard]] const store::PathTotals* paths_if_whole() const;

  store::StoreWriter store_;
  store::PathTotals paths_;
  std::map<ProcessId, LiveProcess> processes_;
  std::map<TrackId, TrackBuilder> tracks_;
  std::map<TrackId, StreamBuilder> streams_;
  std::map<AllocatorId, MemoryBuilder> allocators_;
  std::vector<store::SiteId> sites_;  // by path
  std::map<std::pair<ProcessId, std::string>, Loss> losses_;
  std::uint32_t process_count_ = 0;
  std::uint32_t device_count_ = 0;
  std::uint32_t track_count_ = 0;
  std::uint32_t allocator_count_ = 0;
  std::set<std::string, std::less<>> warnings_;
  std::optional<Trigger> trigger_;
  bool has_warned_of_sites_ = false;
  std::int64_t end_ns_ = 0;
  std::optional<TimeRange> extent_;
};

}  // namespace prof::tree
