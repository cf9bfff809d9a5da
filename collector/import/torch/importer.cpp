#include "collector/import/torch/importer.hpp"

#include <fmt/format.h>

#include <cstring>

#include "collector/base/gzip.hpp"
#include "collector/base/units.hpp"
#include "collector/import/torch/history.hpp"
#include "collector/import/torch/spans.hpp"
#include "collector/import/torch/unpickler.hpp"

namespace prof::import::torch {
namespace {

namespace rules = memstats::torch;
using rules::stream_of;
using store::MemoryRow;

Snapshot read_file(const Source& source, tree::TraceBuilder& builder) {
  FileReader file(source.path);
  Pickle pickle;
  const Pickle::Ref root = unpickle(
      [&](std::span<char> buffer) {
        if (source.progress) source.progress(file.stored_bytes_read(), file.stored_bytes());
        return file.read(buffer);
      },
      pickle);
  return read_snapshot(pickle, root, builder);
}

// Returns false if they had no times, and so were only numbered.
bool put_times_in_order(std::vector<Entry>& entries) {
  const auto timed = std::ranges::find_if(entries, &Entry::time_us);
  const bool has_times = timed != entries.end();
  std::int64_t time = has_times ? timed->time_us : 0;
  for (Entry& entry : entries)
    time = entry.time_us = has_times ? std::max(time, entry.time_us) : time + 1;
  return has_times;
}

// Gives one device's history to the builder, an entry at a time.
class Player {
 public:
  Player(const DeviceSnapshot& device, History history, tree::MemoryBuilder& memory,
         tree::TraceBuilder& builder)
      : device_(device), history_(std::move(history)), memory_(memory), builder_(builder) {}

  // The entries that change anything, each once and in order. Those are the ones to play.
  template <class Visit>
  void for_each_entry(Visit visit) const {
    std::uint32_t latest = 0;
    for (const Change& change : history_.changes) {
      if (std::exchange(latest, change.entry) != change.entry)
        visit(device_.history[change.entry - 1]);
    }
  }

  void set_warm_up_end(std::int64_t time) { memory_.writer().change_info().warm_up_end_ns = time; }
  void play_start() { play(0, 0, {}); }
  void play_next(std::int64_t time, const store::Origin& origin) {
    play(history_.changes.front().entry, time, origin);
  }

 private:
  void play(std::uint32_t entry, std::int64_t time, const store::Origin& origin) {
    for (auto& rest = history_.changes; !rest.empty() && rest.front().entry == entry;
         rest.pop_front()) {
      apply(rest.front(),
            {.time = time,
             .origin = origin,
             .flags = static_cast<std::uint8_t>(entry == 0 ? MemoryRow::kListed : 0)});
    }
  }

  void apply(const Change& change, MemoryRow row) {
    switch (change.type) {
      case Change::Type::Allocate:
        return allocate(history_.blocks[change.index], row);
      case Change::Type::AwaitFree:
        row.address = history_.blocks[change.index].address;
        row.label = label(rules::kAwaitingFreeTag);
        return memory_.tag(row);
      case Change::Type::Free:
        return memory_.free(row.time, history_.blocks[change.index].address, row.origin);
      case Change::Type::Resize:
        return resize(history_.segments[change.index], row);
      case Change::Type::Fail:
        return fail(device_.history[change.entry - 1], row);
    }
  }

  void allocate(const Block& block, MemoryRow row) {
    row.address = block.address;
    row.bytes = block.bytes;
    row.stream = stream_of(block.stream);
    row.padding = static_cast<std::uint32_t>(std::min<std::uint64_t>(
        block.bytes - std::min(block.bytes, block.requested_bytes), UINT32_MAX));
    row.origin.site = site_of(row, block.stack);
    memory_.allocate(row);
  }

  void resize(const Segment& segment, MemoryRow row) {
    row.address = segment.address;
    row.bytes = segment.bytes;
    row.stream = stream_of(segment.pool.stream);
    row.label = label_of(segment.pool);
    row.origin.site = site_of(row, segment.stack);
    // When runs of pages join or part, blocks go from one to another.
    const MemoryRow* known = memory_.segments().at(segment.address);
    if (known != nullptr && segment.bytes < known->bytes) row.flags |= MemoryRow::kListed;
    memory_.reserve(row);
  }

  void fail(const Entry& entry, MemoryRow row) {
    row.bytes = entry.bytes;
    row.stream = stream_of(entry.stream);
    row.label = label_of({.is_small = rules::is_small(entry.bytes)});
    row.origin.site = site_of(row, entry.stack);
    if (entry.address != Entry::kUnknownBytes) {
      const AllocatorInfo& info = memory_.writer().info();
      builder_.sample(info.process, builder_.intern(rules::device_free_counter(info.place)),
                      row.time, static_cast<double>(entry.address));
    }
    memory_.fail(row);
  }

  store::SiteId site_of(const MemoryRow& row, const Stack& stack) {
    store::SiteWriter& sites = builder_.sites();
    store::SiteId scopes = row.origin.site;
    if ((row.flags & MemoryRow::kListed) != 0) {
      // What a ring has forgotten is then at the same site as what it still holds.
      if (stack.pass != Pass::None) scopes = sites.child({}, name_of(stack.pass, builder_));
      if (stack.id == store::FrameId{})
        scopes = sites.child({}, builder_.intern("(before the recording)"));
    }
    return sites.with_stack(scopes, stack.id);
  }

  store::LabelId label(std::string_view text) { return store::label_of(builder_.intern(text)); }

  store::LabelId label_of(const Pool& pool) { return label(rules::name_of(pool)); }

  const DeviceSnapshot& device_;
  History history_;
  tree::MemoryBuilder& memory_;
  tree::TraceBuilder& builder_;
};

class SnapshotImport {
 public:
  SnapshotImport(const Source& source, tree::TraceBuilder& builder)
      : builder_(builder), snapshot_(read_file(source, builder)), timeline_(source, builder) {}

  std::int64_t run() {
    builder_.set_property("source", "torch_snapshot");
    rules::sample_settings(snapshot_.settings, [this](const std::string& name, double value) {
      builder_.sample(process_, builder_.intern(name), 0, value);
    });
    for (auto& [ordinal, device] : snapshot_.devices) add_device(ordinal, device);
    // Time 0 is kept for what was there before the first entry.
    const std::int64_t origin = first_time_us_ != INT64_MAX ? to_ns(first_time_us_ - 1) : 0;
    // That is not growth, and nor is the state that an optimizer makes in its first step.
    for (Player& player : players_)
      player.set_warm_up_end(first_step_end_ ? *first_step_end_ - origin : 1);
    return timeline_.build(origin, [this](std::int64_t time, ProcessId, const store::Origin& where,
                                          std::string_view note) {
      std::uint32_t player = 0;
      std::memcpy(&player, note.data(), sizeof player);
      players_[player].play_next(time, where);
    });
  }

 private:
  void add_device(std::uint64_t ordinal, DeviceSnapshot& device) {
    const std::string place = rules::place_of(ordinal);
    History history = reconstruct(device, snapshot_.settings);
    if (history.gaps > 0) {
      builder_.warn(
          fmt::format("the history of {} lacks {}, so its figures are exact only at the end", place,
                      count_of(history.gaps, "change")));
    }
    tree::MemoryBuilder& memory =
        builder_.add_allocator({.process = process_,
                                .name = rules::kAllocatorName,
                                .place = place,
                                .capacity_bytes = history.capacity_bytes});
    players_.emplace_back(device, std::move(history), memory, builder_).play_start();
    if (!device.history.empty()) add_events(place, device);
  }

  void add_events(const std::string& place, DeviceSnapshot& device) {
    if (!put_times_in_order(device.history)) {
      builder_.warn(fmt::format(
          "the history of {} has no times, so its entries are shown 1 us apart", place));
      device.annotations.clear();
    }
    first_time_us_ = std::min(first_time_us_, device.history.front().time_us);
    const Timeline::TrackRef track =
        timeline_.add_track({.process = process_, .name = place}, Timeline::Layout::Nested);
    add_annotations(device, track, timeline_);
    add_passes(device, track, timeline_, builder_);
    if (!first_step_end_) first_step_end_ = add_steps(device, process_, timeline_, builder_);
    const store::NameId snapshot = builder_.intern("snapshot");
    for (const Entry& entry : device.history) {
      if (entry.action == Entry::Action::Snapshot)
        timeline_.add_instant(track, snapshot, to_ns(entry.time_us), {});
    }
    const auto player = static_cast<std::uint32_t>(players_.size() - 1);
    players_.back().for_each_entry([&](const Entry& entry) {
      timeline_.add_note(track, to_ns(entry.time_us),
                         {reinterpret_cast<const char*>(&player), sizeof player});
    });
  }

  tree::TraceBuilder& builder_;
  Snapshot snapshot_;
  Timeline timeline_;
  ProcessId process_ = timeline_.add_process({.name = "python", .command = "python"}, true).id;
  std::deque<Player> players_;
  std::int64_t first_time_us_ = INT64_MAX;
  std::optional<std::int64_t> first_step_end_;
};

}  // namespace

std::int64_t import_snapshot(const Source& source, tree::TraceBuilder& builder) {
  return SnapshotImport(source, builder).run();
}

}  // namespace prof::import::torch
