#pragma once

#include <pthread.h>
#include <sys/single_threaded.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string_view>

#include "tracer/recorder/collector_link.hpp"
#include "tracer/recorder/static_names.hpp"
#include "tracer/wire/handshake.hpp"

namespace prof::recorder {

// What the threads of a process share: the pool, and who reads it. All zero until start(), and
// never destroyed, since threads record while the process exits.
class ProcessRecorder {
 public:
  // Called when the library is loaded.
  void start();
  // A signal handler that has interrupted such a thread must not record.
  static bool is_locked_by_this_thread();
  // Called in a new child, which says hello only if it goes on to record.
  void leave_parent();

  // Whether anything reads the pool. The pool and the clock are valid once this has been true.
  bool is_recording() {
    if (hello_is_due_.load(std::memory_order_acquire)) say_hello();
    return readers() != 0;
  }
  [[nodiscard]] std::uint8_t readers() const { return readers_.load(); }
  [[nodiscard]] const wire::Pool& pool() const { return pool_; }
  [[nodiscard]] wire::ClockKind clock() const { return clock_; }

  // Changes when a reader arrives that has not seen the threads' run-time names.
  [[nodiscard]] std::uint32_t name_generation() const {
    return name_generation_.load(std::memory_order_relaxed);
  }
  // Never 0. Changes when a reader may have missed events: it is new, or a pause has ended.
  [[nodiscard]] std::uint32_t epoch() const { return epoch_.load(std::memory_order_relaxed) + 1; }
  // The key of the next event of one of libprof-heap's allocators.
  std::uint64_t next_heap_key(std::uint32_t allocator) {
    std::atomic<std::uint32_t>& count = heap_events_[allocator % heap_events_.size()];
    std::uint32_t number = 0;
    if (__libc_single_threaded != 0) {
      number = count.load(std::memory_order_relaxed) + 1;
      count.store(number, std::memory_order_relaxed);
    } else {
      number = count.fetch_add(1, std::memory_order_relaxed) + 1;
    }
    return std::uint64_t{allocator} << 32 | number;
  }
  std::uint64_t new_thread() { return threads_.fetch_add(1) + 1; }
  std::uint64_t new_first_token() { return (chunks_.fetch_add(1) + 1) * wire::kTokensPerChunk; }

  // Fills in `site` and returns the name's number, or 0 if the table is full.
  std::uint32_t register_site(std::uint32_t* site, std::string_view name, std::uint32_t kind);

  int attach_profiler(prof_level level, wire::ClockKind clock, wire::Attachment& attachment);
  void detach(wire::Reader reader);
  // Returns whether that changed anything. It never does in a run that did not start paused.
  bool set_paused(bool paused);
  void notice_if_collector_left();
  void notice_if_collector_died();

 private:
  class Lock;

  void say_hello();
  // Returns the pool's descriptor, or -1 with errno set.
  int create_pool(wire::ClockKind clock);
  void publish_levels() const;
  void set_levels(wire::Reader reader, unsigned levels);
  [[nodiscard]] std::uint64_t next_first_token() const {
    return (chunks_.load() + 1) * wire::kTokensPerChunk;
  }

  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  std::optional<Invitation> invitation_;
  std::atomic<bool> hello_is_due_ = false;
  bool is_paused_ = false;
  pid_t collector_pid_ = 0;
  wire::Pool pool_;
  wire::ClockKind clock_{};
  std::array<std::uint8_t, wire::kReaders.size()> levels_{};
  std::atomic<std::uint8_t> readers_ = 0;
  std::atomic<std::uint32_t> name_generation_ = 0;
  std::atomic<std::uint32_t> epoch_ = 0;
  alignas(64) std::atomic<std::uint64_t> threads_ = 0;
  std::atomic<std::uint64_t> chunks_ = 0;
  alignas(64) std::array<std::atomic<std::uint32_t>, 2> heap_events_{};
  alignas(64) StaticNames static_names_;
};

extern constinit ProcessRecorder process;

}  // namespace prof::recorder
