#include "collector/import/torch/history.hpp"

#include <absl/container/btree_map.h>
#include <fmt/format.h>

#include <ranges>

#include "memstats/torch/capacity.hpp"
#include "memstats/torch/segment_map.hpp"

namespace prof::import::torch {
namespace {

namespace rules = memstats::torch;
using Action = Entry::Action;
using SegmentMap = rules::SegmentMap<Segment>;
using LiveBlocks = absl::btree_map<std::uint64_t, std::uint32_t>;  // indexes, by address

// A run of small pages that is mistaken for large ones is mended once a block or a neighbour shows
// what it is.
Segment segment_of(const Entry& entry, const Settings& settings) {
  const bool is_expandable =
      entry.action == Action::SegmentMap || entry.action == Action::SegmentUnmap;
  return {.address = entry.address,
          .bytes = entry.bytes,
          .pool = {.is_small = rules::is_small_segment(settings, entry.bytes, is_expandable),
                   .is_expandable = is_expandable,
                   .stream = entry.stream},
          .stack = entry.stack};
}

// It undoes the entries from the last state to find the first, and then applies them in order.
class Reconstruction {
 public:
  Reconstruction(const DeviceSnapshot& device, const Settings& settings)
      : device_(device), settings_(settings), links_(device.history.size()) {}

  History run() && {
    rewind();
    for (const auto& [address, segment] : earliest_segments_.by_address()) segments_.add(segment);
    // From the top, so that each block knows where the next begins.
    std::uint64_t next = UINT64_MAX;
    for (const auto& [address, index] : std::views::reverse(earliest_blocks_)) {
      if (index >= device_.blocks.size()) limits_[index] = next;
      allocate(index);
      next = address;
    }
    for (const Entry& entry : device_.history) apply(entry, links_[entry_++]);
    finish();
    history_.capacity_bytes = capacity_.bytes();
    return std::move(history_);
  }

 private:
  std::uint32_t add_block(const Entry& entry) {
    history_.blocks.push_back(
        {.address = entry.address, .requested_bytes = entry.bytes, .stream = entry.stream});
    return static_cast<std::uint32_t>(history_.blocks.size() - 1);
  }

  void rewind() {
    for (const Segment& segment : device_.segments) {
      const std::uint64_t before = earliest_segments_.bytes();
      earliest_segments_.add(segment);
      if (earliest_segments_.bytes() != before + segment.bytes)
        throw Error(fmt::format("the segment at {:#x} overlaps another", segment.address));
    }
    last_segments_ = earliest_segments_.by_address();
    for (const Block& block : device_.blocks) {
      earliest_blocks_[block.address] = static_cast<std::uint32_t>(history_.blocks.size());
      history_.blocks.push_back(block);
    }
    for (std::size_t end = links_.size(); end > 0; --end)
      links_[end - 1] = undo(device_.history[end - 1]);
  }

  // Returns the index of the block or the segment that the entry added.
  std::uint32_t undo(const Entry& entry) {
    switch (entry.action) {
      case Action::Alloc: {
        const auto live = earliest_blocks_.extract(entry.address);
        const std::uint32_t index = live ? live.mapped() : add_block(entry);
        if (entry.stack.id != store::FrameId{}) history_.blocks[index].stack = entry.stack;
        return index;
      }
      case Action::FreeCompleted: {
        earliest_blocks_[entry.address] = add_block(entry);
        if (rules::is_small(entry.bytes)) earliest_segments_.mark_as_small(entry.address);
        return 0;
      }
      case Action::SegmentAlloc:
      case Action::SegmentMap: {
        Segment segment = segment_of(entry, settings_);
        if (const Segment* known = earliest_segments_.holding(entry.address))
          segment.pool = known->pool;
        earliest_segments_.remove(segment.address, segment.end());
        added_segments_.push_back(segment);
        return static_cast<std::uint32_t>(added_segments_.size() - 1);
      }
      case Action::SegmentFree:
      case Action::SegmentUnmap:
        earliest_segments_.add(segment_of(entry, settings_));
        return 0;
      default:
        return 0;
    }
  }

  void note(Change::Type type, std::size_t index) {
    history_.changes.push_back({entry_, static_cast<std::uint32_t>(index), type});
  }

  void apply(const Entry& entry, std::uint32_t link) {
    switch (entry.action) {
      case Action::Alloc:
        widen_block_before(entry.address);
        return allocate(link);
      case Action::FreeRequested:
        if (const auto live = live_.find(entry.address); live != live_.end() && is_awaited(entry))
          note(Change::Type::AwaitFree, live->second);
        return;
      case Action::FreeCompleted:
        if (const auto live = live_.extract(entry.address))
          return note(Change::Type::Free, live.mapped());
        ++history_.gaps;
        return;
      case Action::SegmentAlloc:
      case Action::SegmentMap:
        return segments_.add(added_segments_[link]);
      case Action::SegmentFree:
      case Action::SegmentUnmap:
        evict(entry.address, entry.address + entry.bytes);
        return segments_.remove(entry.address, entry.address + entry.bytes);
      case Action::Oom:
        if (entry.address != Entry::kUnknownBytes)
          capacity_.note_failure(settings_, entry.bytes, segments_.bytes(), entry.address);
        return note(Change::Type::Fail, 0);
      default:
        return;
    }
  }

  // Most frees are complete at once.
  [[nodiscard]] bool is_awaited(const Entry& request) const {
    if (entry_ == device_.history.size()) return true;
    const Entry& next = device_.history[entry_];
    return next.action != Action::FreeCompleted || next.address != request.address;
  }

  // Frees the blocks that are in the way, whose own entries must be missing.
  void evict(std::uint64_t address, std::uint64_t end) {
    for (auto after = live_.lower_bound(end); after != live_.begin();) {
      if (history_.blocks[(--after)->second].end() <= address) return;
      note(Change::Type::Free, after->second);
      ++history_.gaps;
      after = live_.erase(after);
    }
  }

  // An entry has the requested size. The block's own follows from the free run that it was cut
  // from.
  [[nodiscard]] std::uint64_t size_of(const Block& block) const {
    const Segment* segment = segments_.holding(block.address);
    if (segment == nullptr) return rules::rounded(settings_, block.requested_bytes);
    const auto next = live_.upper_bound(block.address);
    const std::uint64_t end =
        std::min(segment->end(), next != live_.end() ? next->first : UINT64_MAX);
    return rules::block_bytes(settings_, segment->pool, block.requested_bytes, end - block.address);
  }

  // A block is cut from the start of a free run. That gives the true end of a block from before the
  // history, whose own run is not known.
  void widen_block_before(std::uint64_t address) {
    auto before = live_.lower_bound(address);
    const Segment* segment = segments_.holding(address);
    if (before == live_.begin()) return;
    const std::uint32_t index = (--before)->second;
    Block& block = history_.blocks[index];
    const auto limit = limits_.find(index);
    if (limit == limits_.end() || address > limit->second) return;
    limit->second = address;
    if (segment != nullptr && block.address >= segment->address && block.end() < address &&
        rules::keeps_rest(settings_, segment->pool, block.bytes, address - block.end())) {
      block.bytes = address - block.address;
    }
  }

  void allocate(std::uint32_t index) {
    Block& block = history_.blocks[index];
    if (block.bytes == 0) block.bytes = size_of(block);
    evict(block.address, block.end());
    live_[block.address] = index;
    note(Change::Type::Allocate, index);
  }

  // Whatever the entries said, the end is as the snapshot lists it.
  void finish() {
    for (auto live = live_.begin(); live != live_.end();) {
      if (live->second < device_.blocks.size()) {
        ++live;
        continue;
      }
      note(Change::Type::Free, live->second);
      ++history_.gaps;
      live = live_.erase(live);
    }
    const auto is_in = [](const SegmentMap::ByAddress& all, const Segment& segment) {
      const auto same = all.find(segment.address);
      return same != all.end() && same->second.bytes == segment.bytes &&
             same->second.pool == segment.pool;
    };
    for (const auto& [address, segment] : SegmentMap::ByAddress(segments_.by_address())) {
      if (is_in(last_segments_, segment)) continue;
      segments_.remove(address, segment.end());
      ++history_.gaps;
    }
    for (const auto& [address, segment] : last_segments_) {
      if (is_in(segments_.by_address(), segment)) continue;
      segments_.add(segment);
      ++history_.gaps;
    }
    for (std::uint32_t index = 0; index < device_.blocks.size(); ++index) {
      if (!live_.contains(device_.blocks[index].address)) {
        allocate(index);
        ++history_.gaps;
      }
      if (device_.blocks[index].awaits_free) note(Change::Type::AwaitFree, index);
    }
  }

  const DeviceSnapshot& device_;
  const Settings& settings_;
  History history_;  // its first blocks are the snapshot's own

  std::vector<std::uint32_t> links_;  // for each entry, what undo() returned
  std::vector<Segment> added_segments_;
  SegmentMap::ByAddress last_segments_;
  SegmentMap earliest_segments_;
  LiveBlocks earliest_blocks_;

  std::uint32_t entry_ = 0;
  rules::Capacity capacity_;
  LiveBlocks live_;
  // For each block whose size is a guess, the nearest address above it that another has had.
  absl::flat_hash_map<std::uint32_t, std::uint64_t> limits_;
  SegmentMap segments_{[this](const Segment& segment) {
    note(Change::Type::Resize, history_.segments.size());
    history_.segments.push_back(segment);
    capacity_.note_reserved(segments_.bytes());
  }};
};

}  // namespace

History reconstruct(const DeviceSnapshot& device, const Settings& settings) {
  return Reconstruction(device, settings).run();
}

}  // namespace prof::import::torch
