// The library's entry points, and the life of each thread's writer.
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <cstdlib>
#include <new>
#include <utility>

#include "tracer/recorder/chunk_supply.hpp"
#include "tracer/recorder/guest.hpp"
#include "tracer/recorder/own_pages.hpp"
#include "tracer/recorder/process_recorder.hpp"
#include "tracer/recorder/thread_writer.hpp"
#include "tracer/wire/device_calls.hpp"

namespace prof::recorder {
namespace {

// A signal can come in the middle of a record, so samples have a chunk and a cursor of their own.
struct SampleWriter {
  ThreadWriter writer;
  prof_detail_cursor cursor{};

  template <class Use>
  void use(Use action) {
    std::swap(cursor, prof_detail_thread);
    action(writer);
    std::swap(cursor, prof_detail_thread);
  }
};

struct ThreadSlot {
  ThreadWriter* writer;
  std::atomic<SampleWriter*> samples;
  bool busy;  // while set, the thread's events are not the program's, and are ignored
  bool busy_before_fork;
  std::uint32_t capacity_before_fork;
  SampleWriter* samples_before_fork;
  bool exit_deferred;
  bool has_exited;
  bool is_writer_mapped;
};

// Plain data, since other thread-local destructors may record after this would have been destroyed.
__thread ThreadSlot this_thread __attribute__((tls_model("initial-exec"))){};
pthread_key_t exit_key;
bool has_exit_key = false;
std::atomic<void (*)()> start_listener;

// Set where the recorder may be called from inside malloc.
bool avoids_malloc = false;

// Whether the pool is this process's. The kernel clears it in a child, even in one of _Fork() or
// clone(), for which no fork handler runs.
constinit std::atomic<bool> never_cleared = true;
constinit std::atomic<bool>* owns_pool = &never_cleared;

bool leave_parent_late();

bool has_left_parent() { return owns_pool->load(std::memory_order_acquire) || leave_parent_late(); }

[[gnu::noinline]] ThreadWriter* create_writer() {
  const Guest guest;
  this_thread.is_writer_mapped = avoids_malloc;
  void* memory =
      avoids_malloc ? map_pages(sizeof(ThreadWriter)) : std::malloc(sizeof(ThreadWriter));
  if (memory == nullptr) return nullptr;
  this_thread.writer = new (memory) ThreadWriter;
  if (has_exit_key) pthread_setspecific(exit_key, memory);
  return this_thread.writer;
}

void on_thread_exit(void* memory) {
  // One more round lets the destructors of other keys record first.
  if (!this_thread.exit_deferred) {
    this_thread.exit_deferred = true;
    pthread_setspecific(exit_key, memory);
    return;
  }
  has_left_parent();
  // For good: a writer made by a later free() would have nobody to release its chunk.
  this_thread.busy = true;
  if (SampleWriter* samples = this_thread.samples.exchange(nullptr)) {
    samples->use([](ThreadWriter& writer) { writer.chunk().finish(); });
    samples->~SampleWriter();
    unmap_pages(samples, sizeof *samples);
  }
  if (ThreadWriter* writer = std::exchange(this_thread.writer, nullptr)) {
    writer->chunk().finish();
    writer->~ThreadWriter();
    this_thread.is_writer_mapped ? unmap_pages(writer, sizeof *writer) : std::free(writer);
  }
  this_thread.has_exited = true;
}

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

// Fork handlers that were registered before ours run first in the child, and must not write to
// the parent's chunk.
void before_fork() {
  this_thread.samples_before_fork = this_thread.samples.exchange(nullptr);
  this_thread.busy_before_fork = std::exchange(this_thread.busy, true);
  this_thread.capacity_before_fork = std::exchange(prof_detail_thread.inline_capacity, 0);
}

void on_fork_in_parent() {
  prof_detail_thread.inline_capacity = this_thread.capacity_before_fork;
  this_thread.busy = this_thread.busy_before_fork;
  this_thread.samples = this_thread.samples_before_fork;
}

void on_fork_in_child() {
  if (this_thread.writer != nullptr) this_thread.writer->leave_parent();
  if (SampleWriter* samples = this_thread.samples_before_fork)
    samples->use([](ThreadWriter& writer) { writer.leave_parent(); });
  process.leave_parent();
  reset_chunk_supply();
  *owns_pool = true;
  this_thread.busy = this_thread.busy_before_fork;
  this_thread.samples = this_thread.samples_before_fork;
}

// Only the thread that forked can, since its cursor points into the parent's pool.
[[gnu::noinline, gnu::cold]] bool leave_parent_late() {
  if (gettid() != getpid()) return false;
  before_fork();
  on_fork_in_child();
  return true;
}

void watch_for_forks() {
  const Guest guest;
  pthread_atfork(before_fork, on_fork_in_parent, on_fork_in_child);
  void* const page = map_pages(sizeof *owns_pool);
  if (page == nullptr) return;
  madvise(page, sizeof *owns_pool, MADV_WIPEONFORK);
  owns_pool = new (page) std::atomic<bool>(true);
}

[[gnu::constructor]] void on_load() {
  static constinit std::atomic<bool> has_started = false;
  if (has_started.exchange(true)) return;
  const bool was_busy = std::exchange(this_thread.busy, true);
  has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
  watch_for_forks();
  process.start();
  this_thread.busy = was_busy;
}

// Runs `write` unless the thread is inside the recorder already, as it is when the program's own
// malloc records.
template <class Write>
auto with_writer(Write write) {
  decltype(write(*this_thread.writer)) result{};
  if (this_thread.busy || !has_left_parent()) return result;
  this_thread.busy = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  ThreadWriter* writer = this_thread.writer != nullptr ? this_thread.writer : create_writer();
  if (writer != nullptr) result = write(*writer);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  this_thread.busy = false;
  return result;
}

// As with_writer(), while something records, and counts what could not be written.
template <class Write>
auto record(Write write) {
  const auto result = with_writer([&write](ThreadWriter& writer) {
    return process.is_recording() ? write(writer) : decltype(write(writer)){};
  });
  if (!result && !this_thread.busy && process.readers() != 0) {
    process.pool().header().dropped_events.fetch_add(1, std::memory_order_relaxed);
  }
  return result;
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

PROF_DETAIL_API prof_token prof_detail_begin_static(uint32_t* site, const char* name,
                                                    prof_kind kind) {
  return record([=](ThreadWriter& writer) {
    return writer.begin_static(site, name != nullptr ? name : "", kind);
  });
}

[[gnu::flatten]] PROF_DETAIL_API prof_token prof_record_scope(const char* name, size_t size,
                                                              prof_kind kind) {
  return record([=](ThreadWriter& writer) { return writer.begin_scope({name, size}, kind); });
}

PROF_DETAIL_API prof_token prof_record_range(const char* name, size_t size, prof_kind kind) {
  return record([=](ThreadWriter& writer) { return writer.begin_range({name, size}, kind); });
}

PROF_DETAIL_API void prof_record_end(prof_token token) {
  if (token != 0) record([=](ThreadWriter& writer) { return writer.end(token); });
}

PROF_DETAIL_API void prof_record_arg(prof_token token, const prof_arg* arg) {
  if (token != 0) record([=](ThreadWriter& writer) { return writer.arg(token, *arg); });
}

PROF_DETAIL_API void prof_record_instant(const char* name, size_t size, const prof_arg* args,
                                         size_t count) {
  record([=](ThreadWriter& writer) { return writer.instant({name, size}, {args, count}); });
}

PROF_DETAIL_API void prof_record_counter(const char* name, size_t size, double value) {
  record([=](ThreadWriter& writer) { return writer.counter({name, size}, value); });
}

PROF_DETAIL_API void prof_record_step() {
  record([](ThreadWriter& writer) { return writer.write_timed(Type::Step, {}); });
}

PROF_DETAIL_API void prof_record_unmatched_end() {
  record([](ThreadWriter& writer) { return writer.write_timed(Type::UnmatchedEnd, {}); });
}

PROF_DETAIL_API void prof_record_thread_name(uint32_t tid, const char* name, size_t size) {
  if (tid != 0 && tid != static_cast<uint32_t>(gettid())) {
    record([=](ThreadWriter& writer) { return writer.name_other_thread(tid, {name, size}); });
    return;
  }
  prof::recorder::with_writer([=](ThreadWriter& writer) {
    writer.chunk().rename({name, size});
    return true;
  });
}

PROF_DETAIL_API int prof_detail_attach(uint32_t version, prof_level level,
                                       prof::wire::ClockKind clock,
                                       prof::wire::Attachment* attachment) {
  if (version != prof::wire::kVersion) return EPROTO;
  return process.attach_profiler(level, clock, *attachment);
}

PROF_DETAIL_API void prof_detail_detach() { process.detach(prof::wire::Reader::Profiler); }

PROF_DETAIL_API void prof_detail_mute_thread() { prof::recorder::this_thread.busy = true; }

PROF_DETAIL_API bool prof_detail_is_attached() { return process.is_recording(); }
PROF_DETAIL_API uint32_t prof_detail_generation() { return process.name_generation(); }

PROF_DETAIL_API void prof_detail_set_recording(bool on) {
  if (!process.set_paused(!on)) return;
  record([=](ThreadWriter& writer) { return writer.write_timed(Type::Recording, {on}); });
  if (on) prof_detail_announce_start();
}

PROF_DETAIL_API void prof_detail_activity(uint32_t source, const prof_activity* activity) {
  record([=](ThreadWriter& writer) { return writer.activity(source, *activity); });
}

PROF_DETAIL_API void prof_detail_device_record(Type type, const uint64_t* fields, const void* text,
                                               size_t text_size) {
  record([=](ThreadWriter& writer) {
    return writer.device_record(type, fields, {static_cast<const char*>(text), text_size});
  });
}

PROF_DETAIL_API void prof_detail_on_start(void (*listener)()) {
  prof::recorder::start_listener = listener;
}

PROF_DETAIL_API void prof_detail_announce_start() {
  if (const auto listener = prof::recorder::start_listener.load()) listener();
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
  prof::recorder::avoids_malloc = true;
  prof::recorder::code_map.note_permanent_modules();
  prof::recorder::on_load();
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
  using namespace prof::recorder;
  avoids_malloc = true;  // The timer's warnings can come from a signal handler.
  void* memory = has_exit_key ? map_pages(sizeof(SampleWriter)) : nullptr;
  if (memory == nullptr) return;
  auto* samples = new (memory) SampleWriter;
  samples->writer.chunk().set_aside();
  pthread_setspecific(exit_key, memory);
  this_thread.samples = samples;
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

PROF_DETAIL_API bool prof_detail_await_commit() {
  const prof::recorder::Guest guest;
  return prof::recorder::await_commit(prof::wire::Reader::Profiler);
}
