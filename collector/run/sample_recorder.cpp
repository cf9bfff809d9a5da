#include "collector/run/sample_recorder.hpp"

#include <algorithm>
#include <ranges>

#include "tracer/wire/stack_calls.hpp"

namespace prof::run {

Sampling plan_sampling(const RunOptions& options) {
  const std::uint32_t hz = options.sample_hz.value_or(kDefaultSampleHz);
  if (hz == 0) return {};
  Sampling sampling{.period_ns = 1'000'000'000 / hz};
  try {
    sampling.perf = std::make_unique<sampling::CpuSampler>(sampling.period_ns);
  } catch (const Error& error) {
    sampling.uses_timer = options.sample_hz.has_value();
    sampling.problem = error.what();
  }
  return sampling;
}

SampleRecorder::SampleRecorder(std::unique_ptr<sampling::CpuSampler> sampler,
                               drain::Recording& recording, process::ProcessTree& processes,
                               bool starts_paused)
    : sampler_(std::move(sampler)),
      recording_(recording),
      processes_(processes),
      starts_paused_(starts_paused) {
  sampler_->start();
}

void SampleRecorder::record_new() {
  const sampling::CpuSampler::Batch batch = sampler_->take();
  // The samples are recent, so the clocks' present difference is the most exact for them.
  const std::int64_t now = recording_.clock().now();
  const std::int64_t offset = now - wire::monotonic_ns();
  const auto time_of = [&](std::int64_t ns) {
    return std::clamp<std::int64_t>(ns + offset, 0, now);
  };
  tree::TraceBuilder& builder = recording_.builder();
  if (batch.lost != 0) builder.lose({}, cause::kSamplesDropped, batch.lost, now);
  if (batch.unsampled_percent)
    builder.set_property(store::kUnsampledProperty, std::to_string(*batch.unsampled_percent));
  // Processes then switch themselves, and their latest switches may be unread.
  if (starts_paused_ && !batch.samples.empty()) recording_.drain();

  for (const sampling::Sample& sample : batch.samples) {
    const std::int64_t time = time_of(sample.monotonic_ns);
    const ProcessId process = process_of(sample, time_of(sample.process_start_ns));
    if (!recording_.was_recording(process, time)) continue;
    builder.add_sample(process, sample.tid, sample.thread_name,
                       {.time = time, .stack = stack_of(sample)});
  }
}

// It may have ended before /proc showed it.
ProcessId SampleRecorder::process_of(const sampling::Sample& sample, std::int64_t start_ns) {
  Process& process = processes_.follow(sample.pid, sample.parent_pid, start_ns).process();
  process.start_ns = std::min(process.start_ns, start_ns);
  if (process.name.empty()) process.command = process.name = sample.process_name;
  return process.id;
}

store::FrameId SampleRecorder::stack_of(const sampling::Sample& sample) {
  constexpr std::size_t kMaxModules = 256;
  if (modules_.size() > kMaxModules) modules_.clear();
  symbols::Symbolizer& symbolizer = recording_.symbolizer();
  store::FrameId stack{};
  for (const sampling::SampledFrame& frame : std::views::reverse(sample.frames)) {
    std::uint32_t& module = modules_[frame.binary];
    if (module == 0 && frame.binary) {
      // No file has this id, so one that has taken the path does not lend its names.
      const sampling::Binary& binary = *frame.binary;
      module = symbolizer.add_module(binary.path(), binary.is_readable() ? binary.build_id() : "?");
    }
    stack = symbolizer.extend(stack, wire::make_frame(module, frame.address),
                              symbols::Symbolizer::Detail::Function);
  }
  return stack;
}

}  // namespace prof::run
