#pragma once

#include <absl/container/btree_map.h>

#include <functional>

#include "collector/import/torch/snapshot.hpp"

namespace prof::import::torch {

// The memory that an allocator holds. An expandable segment is here as PyTorch lists it: one
// segment for each run of mapped pages.
class SegmentMap {
 public:
  using ByAddress = absl::btree_map<std::uint64_t, Segment>;
  // Is told of each segment's new size, which is 0 if it has gone. Losses come before gains.
  using Listener = std::function<void(const Segment&)>;

  explicit SegmentMap(Listener listener = [](const Segment&) {}) : listener_(std::move(listener)) {}

  [[nodiscard]] const ByAddress& by_address() const { return by_address_; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  // Null if there is none.
  [[nodiscard]] const Segment* holding(std::uint64_t address) const;

  // It replaces what it overlaps. If it is expandable, it joins the runs that it touches.
  void add(Segment segment);
  void remove(std::uint64_t address, std::uint64_t end);
  // Of the expandable run that holds the address. The listener is not told.
  void mark_as_small(std::uint64_t address);

 private:
  void set(const Segment& segment);
  void resize(Segment segment, std::uint64_t bytes);

  Listener listener_;
  ByAddress by_address_;
  std::uint64_t bytes_ = 0;
};

}  // namespace prof::import::torch
