#include "collector/import/torch/segment_map.hpp"

namespace prof::import::torch {

const Segment* SegmentMap::holding(std::uint64_t address) const {
  auto after = by_address_.upper_bound(address);
  if (after == by_address_.begin()) return nullptr;
  const Segment& segment = (--after)->second;
  return address < segment.end() ? &segment : nullptr;
}

void SegmentMap::set(const Segment& segment) {
  bytes_ += segment.bytes - std::exchange(by_address_[segment.address], segment).bytes;
  if (segment.bytes == 0) by_address_.erase(segment.address);
  listener_(segment);
}

void SegmentMap::resize(Segment segment, std::uint64_t bytes) {
  segment.bytes = bytes;
  set(segment);
}

void SegmentMap::add(Segment segment) {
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

void SegmentMap::mark_as_small(std::uint64_t address) {
  const Segment* segment = holding(address);
  if (segment != nullptr && segment->pool.is_expandable)
    by_address_.at(segment->address).pool.is_small = true;
}

void SegmentMap::remove(std::uint64_t address, std::uint64_t end) {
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

}  // namespace prof::import::torch
