#pragma once

#include <absl/container/node_hash_map.h>

#include <exception>
#include <mutex>
#include <optional>
#include <thread>

#include "collector/sampling/address_space.hpp"
#include "collector/sampling/sample_picker.hpp"

namespace prof::sampling {

struct Sample {
  pid_t pid;
  pid_t parent_pid;
  std::uint32_t tid;
  std::int64_t monotonic_ns;
  std::int64_t process_start_ns;  // by the same clock
  std::string process_name;
  std::string thread_name;
  std::vector<SampledFrame> frames;  // innermost first
};

// Unwinds samples as they arrive. That has a thread of its own, since the kernel's buffers hold a
// few dozen stacks, and the collector can be busy for longer with one file's symbols.
class CpuSampler {
 public:
  struct Batch {
    std::vector<Sample> samples;
    std::int64_t lost = 0;
    // Of the run's CPU time. It is known only when a child has been waited for.
    std::optional<std::int64_t> unsampled_percent;
  };

  // As PerfEvents.
  explicit CpuSampler(std::int64_t period_ns)
      : picker_(period_ns), events_(period_ns, picker_.draw_fast_period()), period_ns_(period_ns) {}
  ~CpuSampler();
  CpuSampler(const CpuSampler&) = delete;
  CpuSampler& operator=(const CpuSampler&) = delete;

  // Call it after the fork, which wants a process with one thread.
  void start();
  // All that was sampled until now.
  Batch take();

 private:
  struct Program {
    pid_t parent = 0;
    std::int64_t start_ns = 0;
    std::string name;
    AddressSpace code;
    absl::flat_hash_map<std::uint32_t, std::string> threads;  // with their names
  };

  void read();
  void apply(const Event&, std::monostate) {}
  void apply(const Event& event, const event::Sample& sample);
  void apply(const Event& event, const event::Code& code);
  void apply(const Event& event, const event::Name& name);
  void apply(const Event& event, const event::Fork& fork);
  void apply(const Event& event, const event::Exit&);
  void apply(const Event&, const event::Lost& lost);

  std::mutex mutex_;
  SamplePicker picker_;
  PerfEvents events_;
  bool wanted_fast_clock_ = false;
  bool uses_fast_clock_ = false;
  std::uint64_t reads_since_switch_ = 0;
  std::int64_t period_ns_;
  std::int64_t samples_taken_ = 0;
  std::int64_t cpu_ns_before_ = 0;  // of children that were waited for before the run
  std::int64_t cpu_ns_ = 0;
  Binaries binaries_;
  absl::node_hash_map<std::uint32_t, Program> programs_;
  Batch batch_;
  std::size_t waiting_frames_ = 0;
  std::exception_ptr failure_;
  Descriptor stop_;
  std::thread thread_;
};

// How much of that CPU time the samples fall short of.
std::int64_t unsampled_percent(std::int64_t cpu_ns, std::int64_t samples, std::int64_t period_ns);

}  // namespace prof::sampling
