// What torch.cuda.memory._dump_snapshot() writes, without Python's shapes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "collector/import/torch/pickle.hpp"
#include "collector/tree/trace_builder.hpp"
#include "memstats/torch/rules.hpp"

namespace prof::import::torch {

using memstats::torch::Pool;
using memstats::torch::Settings;

// In a stack that has both, the later one here counts.
enum class Pass : std::uint8_t { None, Forward, Backward };

struct Stack {
  store::FrameId id{};
  Pass pass{};
};

struct Segment {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  Pool pool{};
  Stack stack{};

  [[nodiscard]] std::uint64_t end() const { return address + bytes; }
};

struct Block {
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;  // 0 while it is not known
  std::uint64_t requested_bytes = 0;
  std::uint64_t stream = 0;
  Stack stack{};
  bool awaits_free = false;  // its owner has freed it, and another stream may still use it

  [[nodiscard]] std::uint64_t end() const { return address + bytes; }
};

struct Entry {
  enum class Action : std::uint8_t {
    Other,
    Alloc,
    FreeRequested,
    FreeCompleted,
    SegmentAlloc,
    SegmentFree,
    SegmentMap,
    SegmentUnmap,
    Oom,
    Snapshot,
  };

  static constexpr std::uint64_t kUnknownBytes = UINT64_MAX;

  std::int64_t time_us = 0;   // 0 in older files
  std::uint64_t address = 0;  // of an Oom, the bytes that the device had free, or kUnknownBytes
  std::uint64_t bytes = 0;    // of a block, as they were requested
  std::uint64_t stream = 0;
  Stack stack{};
  Action action{};
};

// One end of a record_function range.
struct Annotation {
  std::int64_t time_us = 0;
  store::NameId name{};
  bool is_start = false;
  bool is_optimizer_step = false;
};

struct DeviceSnapshot {
  std::vector<Segment> segments;
  std::vector<Block> blocks;  // the used ones
  std::vector<Entry> history;
  std::vector<Annotation> annotations;
};

struct Snapshot {
  std::map<std::uint64_t, DeviceSnapshot> devices;
  Settings settings;
};

// Its names and stacks go into the builder. Throws if the data is not a snapshot.
Snapshot read_snapshot(const Pickle& pickle, Pickle::Ref root, tree::TraceBuilder& builder);

}  // namespace prof::import::torch
