// Trains a small model with a graph executor, on an OpenCL device if there is one.
//
//   prof run -- prof-sample-executor [--cpu] [--oom CAUSE] [STEPS [THREADS]]
//   prof-sample-executor --profile run.profdb --metrics      (it profiles itself)
#include <prof/devices.hpp>
#include <prof/prof.hpp>

#include <chrono>
#include <cmath>
#include <iostream>

#include "device.hpp"
#include "executor.hpp"
#include "model.hpp"
#include "options.hpp"
#include "self_profile.hpp"

namespace {

void train(const sample::Options& options, sample::Executor& executor, sample::Model& model,
           const prof::metrics::Histogram<>& step_seconds) {
  sample::Mistakes mistakes(options.mistake);
  for (long step = 0; step < options.steps; ++step) {
    const auto start = std::chrono::steady_clock::now();
    const float loss = model.train_step(executor, options.micro_batches);
    prof::counter("loss", loss);
    if (!std::isfinite(loss)) prof::trigger("the loss is not finite");
    if (step % 100 == 0 || step == options.steps - 1) {
      prof::instant("report", {{"step", step}, {"loss", loss}});
      std::cout << "step " << step << ": loss " << loss << "\n";
    }
    mistakes.after_step(step);
    sample::report_kernel_cache();
    step_seconds().add(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    prof::step();
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::optional<sample::Options> options = sample::parse_options({argv + 1, argv + argc});
  if (!options) {
    std::cerr << "usage: " << argv[0] << " " << sample::kUsage << "\n";
    return 2;
  }

  prof::thread_name("main");
  prof::mirror_to_nvtx(options->mirrors_to_nvtx);
  const std::optional<std::string> device = options->on_host ? std::nullopt : sample::open_device();
  std::cout << "running on " << device.value_or("the host") << "\n";
  sample::CachingAllocator allocator(options->policy,
                                     static_cast<std::size_t>(options->capacity_mib) << 20);
  std::pmr::set_default_resource(&allocator);
  sample::Executor executor(static_cast<int>(options->threads));
  sample::Model model;
  const prof::metrics::Histogram step_seconds("step_seconds", "The time of a step", {1e-3, 2, 12});

  std::string report;
  prof::Profiler profiler(sample::self_profile(options->profile.value_or(""), executor, report));
  if (options->profile) profiler.start();
  train(*options, executor, model, step_seconds);
  if (options->profile) profiler.stop();

  std::cout << report << (options->prints_metrics ? prof::metrics::prometheus_text() : "");
  std::cout << "peak reserved: " << allocator.hooks().stats().peak_reserved_bytes << " bytes\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
