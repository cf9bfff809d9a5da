// The entry points for prof's other libraries: devices, allocators, the heap, the timer and Python.
#include <bit>

#include "tracer/recorder/thread_slot.hpp"
#include "tracer/wire/device_calls.hpp"

namespace prof::recorder {
namespace {

// glibc and late destructors still use the heap then. Each such event takes a chunk.
template <class Write>
[[gnu::noinline]] void record_after_exit(Write write) {
  this_thread.has_exited = false;
  if (has_left_parent() && process.is_recording()) {
    ThreadWriter writer;
    writer.chunk().set_aside();
    write(writer);
    writer.chunk().finish();
  }
  this_thread.has_exited = true;
}

template <class Write>
void record_heap_event(Write write) {
  if (this_thread.has_exited) [[unlikely]]
    return record_after_exit(write);
  record(write);
}

}  // namespace
}  // namespace prof::recorder

using prof::recorder::process;
using prof::recorder::record;
using prof::recorder::ThreadWriter;
using prof::wire::Type;

PROF_DETAIL_API void prof_detail_activity(uint32_t source, const prof_activity* activity) {
  record([=](ThreadWriter& writer) { return writer.activity(source, *activity); });
}

PROF_DETAIL_API bool prof_detail_device_record(Type type, const uint64_t* fields, const void* text,
                                               size_t text_size) {
  return record([=](ThreadWriter& writer) {
    return writer.device_record(type, fields, {static_cast<const char*>(text), text_size});
  });
}

PROF_DETAIL_API uint32_t prof_detail_epoch() {
  using namespace prof::recorder;
  return this_thread.busy || !has_left_parent() ? 0 : process.epoch();
}

[[gnu::flatten]] PROF_DETAIL_API bool prof_detail_allocate(uint64_t key, uint64_t address,
                                                           uint64_t bytes, uint64_t details) {
  return record([=](ThreadWriter& writer) {
    ThreadWriter::claim_lines_ahead();
    return writer.write_timed(Type::Allocate, {key, address, bytes, details});
  });
}

[[gnu::flatten]] PROF_DETAIL_API bool prof_detail_free(uint64_t key, uint64_t address) {
  return record(
      [=](ThreadWriter& writer) { return writer.write_timed(Type::Free, {key, address}); });
}

PROF_DETAIL_API bool prof_detail_memory(const prof::wire::MemoryRecord* memory, const char* label,
                                        size_t label_size) {
  return record([=](ThreadWriter& writer) {
    ThreadWriter::claim_lines_ahead();
    return writer.memory(*memory, {label, label_size});
  });
}

PROF_DETAIL_API void prof_detail_start_early() {
  prof::recorder::avoid_malloc();
  prof::recorder::code_map.note_permanent_modules();
  prof::recorder::start_recorder();
}

PROF_DETAIL_API void prof_detail_note_loader_activity() {
  prof::recorder::code_map.note_loader_activity();
}

PROF_DETAIL_API bool prof_detail_stack(const prof::unwind::Registers* from) {
  return prof::recorder::with_writer(
      [=](ThreadWriter& writer) { return process.is_recording() && writer.stack(*from); });
}

[[gnu::flatten]] PROF_DETAIL_API void prof_detail_heap_event(uint32_t allocator, uint64_t address,
                                                             uint64_t bytes,
                                                             prof::wire::MemoryDetails details,
                                                             const prof::unwind::Registers* from) {
  prof::recorder::record_heap_event([=](ThreadWriter& writer) {
    ThreadWriter::claim_lines_ahead();
    prof::wire::MemoryDetails all = details;
    if (from != nullptr) {
      if (!writer.stack(*from)) return false;
      all.flags |= prof::wire::kWithStack;
    }
    return writer.heap_event(Type::Allocate, allocator, address, bytes,
                             std::bit_cast<uint64_t>(all));
  });
}

[[gnu::flatten]] PROF_DETAIL_API void prof_detail_heap_free(uint64_t address) {
  prof::recorder::record_heap_event([=](ThreadWriter& writer) {
    return writer.heap_event(Type::Free, prof::wire::kHeapAllocator, address);
  });
}

PROF_DETAIL_API void prof_detail_prepare_samples() {
  prof::recorder::avoid_malloc();  // The timer's warnings can come from a signal handler.
  prof::recorder::create_sample_writer();
}

PROF_DETAIL_API void prof_detail_sample(const prof::unwind::Registers* from, uint32_t count) {
  using namespace prof::recorder;
  SampleWriter* samples = this_thread.samples;
  if (samples == nullptr || !*owns_pool || ProcessRecorder::is_locked_by_this_thread()) return;
  const bool was_busy = std::exchange(this_thread.busy, true);
  samples->use([=](ThreadWriter& writer) {
    if (process.is_recording() &&
        !(writer.stack(*from) && writer.write_timed(Type::Sample, {count})))
      process.pool().header().dropped_events.fetch_add(count, std::memory_order_relaxed);
  });
  this_thread.busy = was_busy;
}

[[gnu::flatten]] PROF_DETAIL_API prof_token
prof_detail_described_scope(uint64_t hash, prof::wire::Describe describe, const void* context) {
  return record(
      [=](ThreadWriter& writer) { return writer.begin_scope({hash, describe, context}); });
}

PROF_DETAIL_API prof_token prof_detail_described_range(uint64_t hash, prof::wire::Describe describe,
                                                       const void* context) {
  return record(
      [=](ThreadWriter& writer) { return writer.begin_range({hash, describe, context}); });
}

PROF_DETAIL_API bool prof_detail_python_stack(size_t kept, const uint64_t* frames, size_t count) {
  return record([=](ThreadWriter& writer) {
    return writer.write_frames(Type::PythonStack, kept, {frames, count});
  });
}

[[gnu::flatten]] PROF_DETAIL_API void prof_detail_autograd(prof_token token, uint64_t sequence,
                                                           uint64_t flags) {
  record([=](ThreadWriter& writer) {
    return writer.write_timed(Type::Autograd, {token, sequence, flags});
  });
}
