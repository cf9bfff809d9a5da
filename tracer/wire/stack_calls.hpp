// How stacks travel, and what the libraries that take them ask of the recorder.
#pragma once

#include <prof/detail/abi.h>

#include <cstdint>

#include "tracer/unwind/frame_rule.hpp"
#include "tracer/wire/memory_calls.hpp"

namespace prof::wire {

// `prof run` sets these for libprof-heap and libprof-timer: the mean bytes between two samples, or
// 0 for every allocation, and the nanoseconds between two.
constexpr const char* kHeapVariable = "PROF_HEAP";
constexpr const char* kTimerVariable = "PROF_TIMER";

constexpr std::size_t kMaxFrames = 1024;

// A frame is a word: | module: 24 | address as the module's file has it: 40 |. The module is the
// number of a static name of kModuleKind, whose text is the size of its build id as a byte, that
// id, and its path. With module 0 the frame is one of these.
constexpr unsigned kOffsetBits = 40;
constexpr std::uint64_t kWholeStack = 0;  // each stack starts with this, or with the next
constexpr std::uint64_t kCutStack = 1;
constexpr std::uint64_t kUnknownCode = 2;
constexpr std::uint64_t kInKernel = 3;

constexpr std::uint64_t make_frame(std::uint64_t module, std::uint64_t offset) {
  return module << kOffsetBits | low_bits(offset, kOffsetBits);
}
constexpr std::uint32_t module_of(std::uint64_t frame) {
  return static_cast<std::uint32_t>(frame >> kOffsetBits);
}
constexpr std::uint64_t offset_of(std::uint64_t frame) { return low_bits(frame, kOffsetBits); }

// The allocators of libprof-heap. They send no listing, and number their events from 1.
constexpr std::uint32_t kHeapAllocator = UINT32_MAX - 1;
constexpr std::uint32_t kMmapAllocator = UINT32_MAX;

// The registers of the caller of the function that this is inlined into.
[[gnu::always_inline]] inline unwind::Registers caller() {
  return {.pc = reinterpret_cast<std::uintptr_t>(__builtin_return_address(0)) - 1,
          .sp = reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa()),
          .fp = *static_cast<const std::uint64_t*>(__builtin_frame_address(0))};
}

}  // namespace prof::wire

// None of these calls malloc. They do nothing on a thread that is inside the recorder.
extern "C" {
// For a preloaded library, which can be called before any constructor, and before any dlopen().
PROF_DETAIL_API void prof_detail_start_early();
// Ends the recording of this process and its children for `prof run`, for good.
PROF_DETAIL_API void prof_detail_leave_run();
// Once it is called, it must be called after each library is unloaded, and before the next is used.
PROF_DETAIL_API void prof_detail_note_loader_activity();
// Sends the stack for the thread's next record with kWithStack. Returns false if it was dropped.
PROF_DETAIL_API bool prof_detail_stack(const prof::unwind::Registers* from);
// The recorder numbers these, so a record that is dropped leaves no gap. `from` may be null.
PROF_DETAIL_API void prof_detail_heap_event(std::uint32_t allocator, std::uint64_t address,
                                            std::uint64_t bytes, prof::wire::MemoryDetails details,
                                            const prof::unwind::Registers* from);
PROF_DETAIL_API void prof_detail_heap_free(std::uint64_t address);
// For a signal handler, which may have interrupted the recorder: `count` samples of one stack.
PROF_DETAIL_API void prof_detail_sample(const prof::unwind::Registers* from, std::uint32_t count);
// Call it on each thread before its first sample. A signal handler may not.
PROF_DETAIL_API void prof_detail_prepare_samples();
}
