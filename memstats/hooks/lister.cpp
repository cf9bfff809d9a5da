#include "memstats/hooks/lister.hpp"

#include <algorithm>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

namespace prof::memstats {
namespace {

struct Listed {
  prof_block block;  // without its text
  std::string pool;
  std::string tag;
};

struct Listing {
  std::vector<Listed> blocks;
  bool is_whole = true;

  static void add(void* listing, const prof_block* block) {
    auto& self = *static_cast<Listing*>(listing);
    try {
      self.blocks.push_back({*block, Label(block->pool).c_str(), Label(block->tag).c_str()});
    } catch (const std::bad_alloc&) {
      self.is_whole = false;
    }
  }
};

// Neighbours of one pool share a segment, unless the owner gives them different ones.
std::vector<Segment> segments_of(const std::vector<Listed>& blocks) {
  std::vector<Segment> segments;
  const Listed* last = nullptr;
  for (const Listed& one : blocks) {
    if (last == nullptr || last->block.address + last->block.bytes != one.block.address ||
        last->pool != one.pool || last->block.segment != one.block.segment) {
      segments.push_back(
          {.address = one.block.address, .pool = one.pool, .stream = one.block.stream});
    }
    segments.back().bytes += one.block.bytes;
    last = &one;
  }
  return segments;
}

template <class Items, class AddressOf>
auto* find_at(Items& sorted, std::uint64_t address, AddressOf address_of) {
  const auto found = std::ranges::lower_bound(sorted, address, {}, address_of);
  return found != sorted.end() && std::invoke(address_of, *found) == address ? &*found : nullptr;
}

std::uint64_t address_of(const Listed& one) { return one.block.address; }

// Frees what is gone, and marks as free what needs no further call.
void drop_old_blocks(Tracker& tracker, const Inventory& before, std::vector<Listed>& blocks) {
  for (const Inventory::Item& old : before.blocks()) {
    Listed* same = find_at(blocks, old.entry.address, address_of);
    if (same == nullptr || same->block.is_free != 0 || same->block.bytes != old.entry.bytes) {
      tracker.free(old.entry.address);
      continue;
    }
    if (same->tag != old.text()) tracker.tag(old.entry.address, same->tag.c_str());
    if (same->block.mobility != old.entry.mobility)
      tracker.mark(old.entry.address, same->block.mobility);
    same->block.is_free = 1;
  }
}

void update_segments(Tracker& tracker, const Inventory& before, std::vector<Segment> segments) {
  for (const Inventory::Item& old : before.segments()) {
    Segment* same = find_at(segments, old.entry.address, &Segment::address);
    if (same == nullptr || same->pool != old.text()) {
      tracker.release(old.entry.address, wire::kFromLister);
    } else if (same->bytes <= old.entry.bytes) {
      if (same->bytes < old.entry.bytes)
        tracker.reserve(same->address, same->bytes, nullptr, wire::kFromLister);
      same->bytes = 0;
    }
  }
  for (const Segment& segment : segments) {
    const prof_pool pool{.name = segment.pool.c_str(), .stream = segment.stream};
    if (segment.bytes != 0)
      tracker.reserve(segment.address, segment.bytes, &pool, wire::kFromLister);
  }
}

}  // namespace

void Lister::set(prof_block_lister lister, void* context) {
  context_ = context;
  lister_ = lister;
}

void Lister::refresh(Tracker& tracker) {
  const prof_block_lister lister = lister_;
  if (lister == nullptr) return;
  Listing listing;
  if (lister(context_, Listing::add, &listing) != 0) return;
  std::ranges::sort(listing.blocks, {}, address_of);
  std::vector<Segment> segments = segments_of(listing.blocks);

  const std::scoped_lock lock(applying_);
  Inventory before;
  if (!listing.is_whole || !tracker.copy_to(before)) throw std::bad_alloc();
  // What goes comes first, so that no total passes through a peak that never was.
  drop_old_blocks(tracker, before, listing.blocks);
  update_segments(tracker, before, std::move(segments));
  for (const auto& [block, pool, tag] : listing.blocks) {
    if (block.is_free != 0) continue;
    tracker.allocate(block.address, block.bytes,
                     {block.requested_bytes, block.stream, tag.c_str(), block.mobility},
                     wire::kFromLister);
  }
}

}  // namespace prof::memstats
