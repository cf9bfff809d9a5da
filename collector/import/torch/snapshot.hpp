// What torch.cuda.memory._dump_snapshot() writes, without Python's shapes.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "collector/import/torch/pickle.hpp"
#include "collector/tree/trace_builder.hpp"

namespace prof::import::torch {

// A request up to this is served from the small pool.
constexpr std::uint64_t kLargestSmallBytes = 1 << 20;

// In a stack that has both, the later one here counts.
enum class Pass : std::uint8_t { None, Forward, Backward };

struct Stack {
  store::FrameId id{};
  Pass pass{};
};

struct Pool {
  bool is_small = false;
  bool is_expandable = false;
  std::uint64_t stream = 0;
  std::array<std::uint64_t, 2> private_id{};  // of a CUDA graph or a MemPool, or else zero

  bool operator==(const Pool&) const = default;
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

  std::int64_t time_us = 0;   // 0 in older files
  std::uint64_t address = 0;  // of an Oom, the bytes that the device had free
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

// Those of PYTORCH_CUDA_ALLOC_CONF that decide a block's size.
struct Settings {
  std::uint64_t max_split_bytes = UINT64_MAX;
  std::array<std::uint64_t, 16> divisions{};  // for sizes below 2 MiB, below 4 MiB, and so on
};

struct Snapshot {
  std::map<std::uint64_t, DeviceSnapshot> devices;
  Settings settings;
};

// Its names and stacks go into the builder. Throws if the data is not a snapshot.
Snapshot read_snapshot(const Pickle& pickle, Pickle::Ref root, tree::TraceBuilder& builder);

}  // namespace prof::import::torch
