// Each thread's writer, from its first event to its exit, and across forks.
#pragma once

#include <atomic>
#include <utility>

#include "tracer/recorder/process_recorder.hpp"
#include "tracer/recorder/thread_writer.hpp"

#pragma GCC visibility push(hidden)
namespace prof::recorder {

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
extern __thread ThreadSlot this_thread __attribute__((tls_model("initial-exec")));

// Whether the pool is this process's. The kernel clears it in a child, even in one of _Fork() or
// clone(), for which no fork handler runs.
extern std::atomic<bool>* owns_pool;

// Runs when the library is loaded, unless it has been called before.
void start_recorder();
// From now on the recorder may be called from inside malloc.
void avoid_malloc();
// Both do nothing if there is no memory.
ThreadWriter* create_writer();
void create_sample_writer();

[[gnu::cold]] bool leave_parent_late();

inline bool has_left_parent() {
  return owns_pool->load(std::memory_order_acquire) || leave_parent_late();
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

}  // namespace prof::recorder
#pragma GCC visibility pop
