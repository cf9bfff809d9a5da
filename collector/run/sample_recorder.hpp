#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <string>

#include "collector/drain/recording.hpp"
#include "collector/process/process_tree.hpp"
#include "collector/run/run.hpp"
#include "collector/sampling/cpu_sampler.hpp"

namespace prof::run {

// How a run's CPU time is sampled: by the kernel, by a timer in the program, or not at all.
struct Sampling {
  std::int64_t period_ns = 0;
  std::unique_ptr<sampling::CpuSampler> perf{};
  bool uses_timer = false;
  std::string problem{};  // why there is no `perf`
};

// Call it before the command starts.
Sampling plan_sampling(const RunOptions& options);

// Puts the kernel's samples in the trace, each with its process and with names for its frames.
class SampleRecorder {
 public:
  SampleRecorder(std::unique_ptr<sampling::CpuSampler> sampler, drain::Recording& recording,
                 process::ProcessTree& processes, bool starts_paused);

  void record_new();

 private:
  ProcessId process_of(const sampling::Sample& sample, std::int64_t start_ns);
  store::FrameId stack_of(const sampling::Sample& sample);

  std::unique_ptr<sampling::CpuSampler> sampler_;
  drain::Recording& recording_;
  process::ProcessTree& processes_;
  bool starts_paused_;
  absl::flat_hash_map<std::shared_ptr<sampling::Binary>, std::uint32_t> modules_;
};

}  // namespace prof::run
