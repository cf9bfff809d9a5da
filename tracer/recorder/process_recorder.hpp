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

enum class StepSource : std::uint8_t { None, Program, Framework };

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

  int attach_profiler(wire::ClockKind clock, wire::Attachment& attachment);
  void detach(wire::Reader reader);
  void set_profiler_switches(std::uint32_t switches);
  void set_mirrored(bool on);
  // Does what `prof run` has asked for, and returns the switches.
  std::uint32_t refresh();
  std::uint32_t run_switches() {
    return is_recording() && (readers() & wire::bit_of(wire::Reader::Run)) != 0 && invitation_
               ? invitation_->switches
               : 0;
  }
  // False only if every reader has done without them.
  [[nodiscard]] bool keeps_details() const {
    return !skips_details_.load(std::memory_order_relaxed);
  }

  // Once the program marks steps of its own, only those count.
  bool takes_step_from(StepSource source);
  void forget_step_source();
  // Returns the number of the step that ends.
  std::uint64_t count_step();
  // Whether the run's window of steps opens or closes once `steps` have ended.
  [[nodiscard]] std::optional<bool> switch_after(std::uint64_t steps) const;
  [[nodiscard]] bool obeys_program() const { return invitation_ && invitation_->obeys_program; }
  // Returns whether that changed anything.
  bool choose(bool on);
  // True once after `prof run` has ended a pause.
  bool take_resumed() {
    return was_resumed_.load(std::memory_order_relaxed) && was_resumed_.exchange(false);
  }

  void notice_if_collector_left();
  void notice_if_collector_died();

 private:
  class Lock;

  void say_hello();
  // Returns the pool's descriptor, or -1 with errno set.
  int create_pool(wire::ClockKind clock);
  std::uint32_t& wanted_by(wire::Reader reader) {
    return wanted_[static_cast<std::size_t>(reader)];
  }
  void set_attached(wire::Reader reader, bool is_attached);
  std::uint32_t publish_switches();
  [[nodiscard]] std::uint64_t next_first_token() const {
    return (chunks_.load() + 1) * wire::kTokensPerChunk;
  }

  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  std::optional<Invitation> invitation_;
  std::atomic<bool> hello_is_due_ = false;
  bool is_paused_ = false;
  bool has_chosen_ = false;  // whether the last pause or resume was the process's own
  bool is_mirrored_ = false;
  std::uint64_t last_request_ = 0;
  std::atomic<bool> was_resumed_ = false;
  std::atomic<bool> skips_details_ = false;
  std::atomic<std::uint64_t> steps_ = 0;
  std::atomic<StepSource> step_source_ = StepSource::None;
  pid_t collector_pid_ = 0;
  wire::Pool pool_;
  wire::ClockKind clock_{};
  std::array<std::uint32_t, wire::kReaders.size()> wanted_{};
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
