// The library's entry points, and the life of each thread's writer.
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <new>
#include <utility>

#include "tracer/recorder/chunk_supply.hpp"
#include "tracer/recorder/guest.hpp"
#include "tracer/recorder/process_recorder.hpp"
#include "tracer/recorder/thread_writer.hpp"
#include "tracer/wire/device_calls.hpp"

namespace prof::recorder {
namespace {

struct ThreadSlot {
  ThreadWriter* writer;
  bool busy;  // while set, the thread's events are not the program's, and are ignored
  bool busy_before_fork;
  std::uint32_t capacity_before_fork;
  bool exit_deferred;
};

// Plain data, since other thread-local destructors may record after this would have been destroyed.
__thread ThreadSlot this_thread __attribute__((tls_model("initial-exec")));
pthread_key_t exit_key;
bool has_exit_key = false;
std::atomic<void (*)()> start_listener;

[[gnu::noinline]] ThreadWriter* create_writer() {
  const Guest guest;
  void* memory = std::malloc(sizeof(ThreadWriter));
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
  // For good: a writer made by a later free() would have nobody to release its chunk.
  this_thread.busy = true;
  ThreadWriter* writer = this_thread.writer;
  writer->chunk().finish();
  this_thread.writer = nullptr;
  writer->~ThreadWriter();
  std::free(memory);
}

// Fork handlers that were registered before ours run first in the child, and must not write to
// the parent's chunk.
void before_fork() {
  this_thread.busy_before_fork = std::exchange(this_thread.busy, true);
  this_thread.capacity_before_fork = std::exchange(prof_detail_thread.inline_capacity, 0);
}

void on_fork_in_parent() {
  prof_detail_thread.inline_capacity = this_thread.capacity_before_fork;
  this_thread.busy = this_thread.busy_before_fork;
}

void on_fork_in_child() {
  this_thread.busy = this_thread.busy_before_fork;
  if (this_thread.writer != nullptr) this_thread.writer->leave_parent();
  process.leave_parent();
  reset_chunk_supply();
}

[[gnu::constructor]] void on_load() {
  has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
  pthread_atfork(before_fork, on_fork_in_parent, on_fork_in_child);
  process.start();
}

// Runs `write` unless the thread is inside the recorder already, as it is when the program's own
// malloc records.
template <class Write>
auto with_writer(Write write) {
  decltype(write(*this_thread.writer)) result{};
  if (this_thread.busy) return result;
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
  return prof::recorder::this_thread.busy ? 0 : process.epoch();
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

PROF_DETAIL_API bool prof_detail_await_commit() {
  const prof::recorder::Guest guest;
  return prof::recorder::await_commit(prof::wire::Reader::Profiler);
}
