#pragma once

#include <random>
#include <vector>

#include "executor.hpp"
#include "graph.hpp"

namespace sample {

// A classifier with several towers side by side, so that workers have something to share. It
// learns which of an input's first few features is the largest.
class Model {
 public:
  Model();

  // Adds up the gradients of that many batches, and returns the last one's loss.
  float train_step(Executor& executor, long micro_batches);

 private:
  Slot add_tensor(Tensor tensor = {});
  Slot add_weights(std::int64_t rows, std::int64_t columns);
  Slot add_node(Graph& graph, const char* op, Tensor (*compute)(Inputs), std::vector<Slot> inputs);
  void add_update(Slot weights, Slot input, Slot output_gradient);
  void load_batch();

  std::mt19937 random_{std::random_device{}()};
  std::vector<Tensor> tensors_;
  Graph forward_;
  Graph backward_;
  Graph accumulate_;  // each node adds a gradient and the sum of the earlier ones
  Graph optimize_;
  std::int64_t node_count_ = 0;
  Slot features_;
  Slot labels_;
  Slot loss_;
};

}  // namespace sample
