// Trains a small model with a graph executor, on an OpenCL device if there is one.
//
//   prof run -- prof-sample-executor [--cpu] [STEPS [THREADS]]
#include <prof/prof.hpp>

#include <cstdlib>
#include <iostream>

#include "device.hpp"
#include "executor.hpp"
#include "model.hpp"

int main(int argc, char** argv) try {
  const int flags = argc > 1 && std::string_view(argv[1]) == "--cpu" ? 1 : 0;
  const auto argument = [=](int index, long otherwise) {
    return flags + index < argc ? std::strtol(argv[flags + index], nullptr, 10) : otherwise;
  };
  const long steps = argument(1, 300);
  const long threads = argument(2, 2);
  if (steps < 1 || threads < 1 || threads > 1024) {
    std::cerr << "usage: " << argv[0] << " [--cpu] [STEPS [THREADS]]\n";
    return 2;
  }

  prof::thread_name("main");
  const std::optional<std::string> device = flags == 0 ? sample::open_device() : std::nullopt;
  std::cout << "running on " << device.value_or("the host") << "\n";
  sample::Executor executor(static_cast<int>(threads));
  sample::Model model;
  for (long step = 0; step < steps; ++step) {
    const float loss = model.train_step(executor);
    prof::counter("loss", loss);
    if (step % 100 == 0 || step == steps - 1) {
      prof::instant("report", {{"step", step}, {"loss", loss}});
      std::cout << "step " << step << ": loss " << loss << "\n";
    }
    prof::step();
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
