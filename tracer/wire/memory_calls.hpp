// What libprof-memstats asks of the recorder.
#pragma once

#include <prof/detail/abi.h>

#include <cstdint>

#include "tracer/wire/moments.hpp"
#include "tracer/wire/records.hpp"

namespace prof::wire {

enum class MemoryOp : std::uint8_t {
  Allocate,  // address, bytes, padding, flags, stream; label: its tag
  Free,      // address
  Tag,       // address; label
  Mark,      // address, flags
  Reserve,   // address, bytes: the size from now on, stream; label: the pool
  Release,   // address
  Failure,   // bytes, stream; label: the pool
  Action,    // in place of a label, text: a prof_action_record
  Status,    // bytes offloaded; flags: whether it is warming up
  Retire,
  Resize,  // as Free, for realloc
  Revive,  // address: the thread's last Resize failed
  Map,     // address, bytes, padding. It replaces what was mapped there
  Unmap,   // address, bytes: any part of any mappings
  Move,    // as Unmap, for mremap
  Moved,   // as Map, if the thread's last Move took any of this allocator's memory
  // A listing is Name, Place, Status, its segments and blocks, and Listed, from one thread. It
  // takes one number in the sequence.
  Name,    // label; bytes: the capacity
  Place,   // label
  Listed,  // bytes: how many records came before it
};

// Above a prof_mobility, in `flags`.
constexpr std::uint8_t kMobilityMask = 3;
constexpr std::uint8_t kFromLister = 4;  // the scope that is open did not cause it
constexpr std::uint8_t kInListing = 8;
constexpr std::uint8_t kWithStack = 16;  // the thread's latest stack is this call's
constexpr std::uint8_t kSampled = 32;    // `bytes` are those of all the blocks that it stands for
constexpr std::uint8_t kWithPythonStack = 64;

struct MemoryDetails {
  std::uint32_t padding = 0;  // the bytes above those requested
  MemoryOp op{};
  std::uint8_t flags = 0;
  std::uint16_t label = 0;  // the recorder fills it in: 1 + a run-time name
};

struct MemoryRecord {
  // The allocator, above the low half of the event's number. Each allocator numbers its events, so
  // their order does not depend on how well the threads' clocks agree.
  std::uint64_t key = 0;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  MemoryDetails details{};
  std::uint64_t stream = 0;
};
static_assert(sizeof(MemoryRecord) == fields_of(Type::Memory) * sizeof(std::uint64_t));

}  // namespace prof::wire

extern "C" {
// 0 where the calling thread records nothing. Changes when a reader may have missed events.
PROF_DETAIL_API std::uint32_t prof_detail_epoch();
// A Profiler dies with its process, so this waits until one has committed what the thread has
// written. Returns false if it did not in time.
PROF_DETAIL_API bool prof_detail_await_commit();
// These return false if the record was dropped.
PROF_DETAIL_API bool prof_detail_allocate(std::uint64_t key, std::uint64_t address,
                                          std::uint64_t bytes, std::uint64_t details);
PROF_DETAIL_API bool prof_detail_free(std::uint64_t key, std::uint64_t address);
PROF_DETAIL_API bool prof_detail_memory(const prof::wire::MemoryRecord* memory, const char* label,
                                        std::size_t label_size);
}
