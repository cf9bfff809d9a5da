#include "tracer/recorder/thread_slot.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <new>

#include "tracer/recorder/chunk_supply.hpp"
#include "tracer/recorder/guest.hpp"
#include "tracer/recorder/own_pages.hpp"

namespace prof::recorder {
namespace {

pthread_key_t exit_key;
bool has_exit_key = false;
bool avoids_malloc = false;
constinit std::atomic<bool> never_cleared = true;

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

void watch_for_forks() {
  const Guest guest;
  pthread_atfork(before_fork, on_fork_in_parent, on_fork_in_child);
  void* const page = map_pages(sizeof *owns_pool);
  if (page == nullptr) return;
  madvise(page, sizeof *owns_pool, MADV_WIPEONFORK);
  owns_pool = new (page) std::atomic<bool>(true);
}

}  // namespace

__thread ThreadSlot this_thread __attribute__((tls_model("initial-exec"))){};
constinit std::atomic<bool>* owns_pool = &never_cleared;

[[gnu::constructor]] void start_recorder() {
  static constinit std::atomic<bool> has_started = false;
  if (has_started.exchange(true)) return;
  const bool was_busy = std::exchange(this_thread.busy, true);
  has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
  watch_for_forks();
  process.start();
  this_thread.busy = was_busy;
}

void avoid_malloc() { avoids_malloc = true; }

ThreadWriter* create_writer() {
  const Guest guest;
  this_thread.is_writer_mapped = avoids_malloc;
  void* memory =
      avoids_malloc ? map_pages(sizeof(ThreadWriter)) : std::malloc(sizeof(ThreadWriter));
  if (memory == nullptr) return nullptr;
  this_thread.writer = new (memory) ThreadWriter;
  if (has_exit_key) pthread_setspecific(exit_key, memory);
  return this_thread.writer;
}

void create_sample_writer() {
  void* memory = has_exit_key ? map_pages(sizeof(SampleWriter)) : nullptr;
  if (memory == nullptr) return;
  auto* samples = new (memory) SampleWriter;
  samples->writer.chunk().set_aside();
  pthread_setspecific(exit_key, memory);
  this_thread.samples = samples;
}

// Only the thread that forked can, since its cursor points into the parent's pool.
bool leave_parent_late() {
  if (gettid() != getpid()) return false;
  before_fork();
  on_fork_in_child();
  return true;
}

}  // namespace prof::recorder
