// A snapshot has an allocator's last state, and the latest of the calls that led to it.
#pragma once

#include <deque>

#include "collector/import/torch/snapshot.hpp"

namespace prof::import::torch {

struct Change {
  enum class Type : std::uint8_t {
    Allocate,   // blocks[index]
    AwaitFree,  // the same
    Free,       // the same
    Resize,     // segments[index] has the new size
    Fail,       // the entry itself
  };

  // The entry that made it. Its number is from 1: 0 is the state before the first.
  std::uint32_t entry = 0;
  std::uint32_t index = 0;
  Type type{};
};

// Everything from an empty allocator to the snapshot's own blocks and segments.
struct History {
  std::deque<Change> changes;
  std::deque<Block> blocks;
  std::deque<Segment> segments;
  std::uint64_t capacity_bytes = 0;  // 0 unless a failure tells it
  std::int64_t gaps = 0;             // changes for which the snapshot has no entry
};

// Throws if the snapshot's segments overlap.
History reconstruct(const DeviceSnapshot& device, const Settings& settings);

}  // namespace prof::import::torch
