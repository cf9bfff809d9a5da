// Trains a small model with a graph executor.   prof run -- prof-sample-executor [STEPS [THREADS]]
#include <prof/prof.hpp>

#include <cstdlib>
#include <iostream>

#include "executor.hpp"
#include "model.hpp"

int main(int argc, char** argv) {
  const auto argument = [=](int index, long otherwise) {
    return index < argc ? std::strtol(argv[index], nullptr, 10) : otherwise;
  };
  const long steps = argument(1, 300);
  const long threads = argument(2, 2);
  if (steps < 1 || threads < 1 || threads > 1024) {
    std::cerr << "usage: " << argv[0] << " [STEPS [THREADS]]\n";
    return 2;
  }

  prof::thread_name("main");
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
}
