// Trains a small model with a graph executor, on an OpenCL device if there is one.
//
//   prof run -- prof-sample-executor [--cpu] [--oom CAUSE] [STEPS [THREADS]]
#include <prof/prof.hpp>

#include <iostream>

#include "device.hpp"
#include "executor.hpp"
#include "model.hpp"
#include "options.hpp"

int main(int argc, char** argv) try {
  const std::optional<sample::Options> options = sample::parse_options({argv + 1, argv + argc});
  if (!options) {
    std::cerr << "usage: " << argv[0] << " " << sample::kUsage << "\n";
    return 2;
  }
  const long steps = options->steps;

  prof::thread_name("main");
  const std::optional<std::string> device = options->on_host ? std::nullopt : sample::open_device();
  std::cout << "running on " << device.value_or("the host") << "\n";
  sample::CachingAllocator allocator(options->policy,
                                     static_cast<std::size_t>(options->capacity_mib) << 20);
  std::pmr::set_default_resource(&allocator);
  sample::Executor executor(static_cast<int>(options->threads));
  sample::Model model;
  sample::Mistakes mistakes(options->mistake);
  for (long step = 0; step < steps; ++step) {
    const float loss = model.train_step(executor);
    prof::counter("loss", loss);
    if (step % 100 == 0 || step == steps - 1) {
      prof::instant("report", {{"step", step}, {"loss", loss}});
      std::cout << "step " << step << ": loss " << loss << "\n";
    }
    mistakes.after_step(step);
    prof::step();
  }
  std::cout << "peak reserved: " << allocator.hooks().stats().peak_reserved_bytes << " bytes\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
