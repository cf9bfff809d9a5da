#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <utility>

#include "memstats/torch/pool.hpp"

namespace prof::memstats::torch {

// The memory that an allocator holds. An expandable segment is here as PyTorch lists it: one
// segment for each run of mapped pages. A Segment has `address`, `bytes`, `pool` and `end()`.
template <class Segment>
class SegmentMap {
 public:
  using ByAddress = std::map<std::uint64_t, Segment>;
  // Is told of each segment's new size, which is 0 if it has gone. Losses come before gains.
  using Listener = std::function<void(const Segment&)>;

  explicit SegmentMap(Listener listener = [](const Segment&) {}) : listener_(std::move(listener)) {}

  [[nodiscard]] const ByAddress& by_address() const { return by_address_; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

  // Null if there is none.
  [[nodiscard]] const Segment* holding(std::uint64_t address) const {
    auto after = by_address_.upper_bound(address);
    if (after == by_address_.begin()) return nullptr;
    const Segment& segment = (--after)->second;
    return address < segment.end() ? &segment : nullptr;
  }

  // It replaces what it overlaps. If it is expandable, it joins the runs that it touches.
  void add(Segment segment) {
    if (segment.bytes == 0) return;
    remove(segment.address, segment.end());
    const auto joined_at = [&](std::uint64_t address) {
      const Segment* other = holding(address);
      const bool joins = other != nullptr && segment.pool.is_expandable &&
                         other->pool.is_expandable && other->pool.stream == segment.pool.stream;
      return joins ? other : nullptr;
    };
    if (const Segment* after = joined_at(segment.end())) {
      segment.bytes += after->bytes;
      segment.pool = after->pool;
      resize(*after, 0);
    }
    if (const Segment* before = joined_at(segment.address - 1)) {
      segment.address = before->address;
      segment.bytes += before->bytes;
      segment.pool = before->pool;
    }
    set(segment);
  }

  void remove(std::uint64_t address, std::uint64_t end) {
    while (address < end) {
      const auto after = by_address_.lower_bound(end);
      if (after == by_address_.begin()) return;
      Segment segment = std::prev(after)->second;
      if (segment.end() <= address) return;
      resize(segment, address - std::min(address, segment.address));
      if (segment.end() <= end) continue;
      segment.bytes = segment.end() - end;
      segment.address = end;
      set(segment);
    }
  }

  // Of the expandable run that holds the address. The listener is not told.
  void mark_as_small(std::uint64_t address) {
    const Segment* segment = holding(address);
    if (segment != nullptr && segment->pool.is_expandable)
      by_address_.at(segment->address).pool.is_small = true;
  }

 private:
  void set(const Segment& segment) {
    bytes_ += segment.bytes - std::exchange(by_address_[segment.address], segment).bytes;
    if (segment.bytes == 0) by_address_.erase(segment.address);
    listener_(segment);
  }

  void resize(Segment segment, std::uint64_t bytes) {
    segment.bytes = bytes;
    set(segment);
  }

  Listener listener_;
  ByAddress by_address_;
  std::uint64_t bytes_ = 0;
};

}  // namespace prof::memstats::torch
