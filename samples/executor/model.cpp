#include "model.hpp"

#include <prof/prof.hpp>

#include <algorithm>
#include <cmath>

namespace sample {
namespace {

constexpr std::int64_t kBatch = 128;
constexpr std::int64_t kFeatures = 96;
constexpr std::int64_t kHidden = 192;
constexpr std::int64_t kClasses = 16;
constexpr std::size_t kTowers = 3;

}  // namespace

Model::Model() {
  PROF_SCOPE("build model");
  features_ = add_tensor({kBatch, kFeatures});
  labels_ = add_tensor({kBatch, kClasses});
  struct Tower {
    Slot first_weights, hidden, second_weights;
  };
  std::vector<Tower> towers(kTowers);
  Slot logits = add_tensor({kBatch, kClasses});
  for (Tower& tower : towers) {
    tower.first_weights = add_weights(kFeatures, kHidden);
    tower.second_weights = add_weights(kHidden, kClasses);
    const Slot sums = add_node(forward_, "matmul", matmul, {features_, tower.first_weights});
    tower.hidden = add_node(forward_, "relu", relu, {sums});
    const Slot votes = add_node(forward_, "matmul", matmul, {tower.hidden, tower.second_weights});
    logits = add_node(forward_, "add", add, {logits, votes});
  }
  const Slot probabilities = add_node(forward_, "softmax", softmax, {logits});
  loss_ = add_node(forward_, "cross_entropy", cross_entropy, {probabilities, labels_});

  const Slot gradient = add_node(backward_, "cross_entropy_gradient", cross_entropy_gradient,
                                 {probabilities, labels_});
  for (const Tower& tower : towers) {
    add_update(tower.second_weights, tower.hidden, gradient);
    const Slot turned = add_node(backward_, "transpose", transpose, {tower.second_weights});
    const Slot of_hidden = add_node(backward_, "matmul", matmul, {gradient, turned});
    const Slot of_sums =
        add_node(backward_, "relu_gradient", relu_gradient, {of_hidden, tower.hidden});
    add_update(tower.first_weights, features_, of_sums);
  }
}

Slot Model::add_tensor(Tensor tensor) {
  tensors_.push_back(std::move(tensor));
  return tensors_.size() - 1;
}

Slot Model::add_weights(std::int64_t rows, std::int64_t columns) {
  Tensor weights(rows, columns);
  std::normal_distribution<float> normal(0, 0.5F / std::sqrt(static_cast<float>(rows)));
  for (float& value : weights.values) value = normal(random_);
  return add_tensor(std::move(weights));
}

Slot Model::add_node(Graph& graph, const char* op, Tensor (*compute)(Inputs),
                     std::vector<Slot> inputs) {
  graph.push_back({.id = node_count_++,
                   .op = op,
                   .compute = compute,
                   .inputs = std::move(inputs),
                   .output = add_tensor()});
  return graph.back().output;
}

void Model::add_update(Slot weights, Slot input, Slot output_gradient) {
  const Slot turned = add_node(backward_, "transpose", transpose, {input});
  const Slot gradient = add_node(backward_, "matmul", matmul, {turned, output_gradient});
  accumulate_.push_back({.id = node_count_++,
                         .op = "add",
                         .compute = add,
                         .inputs = {gradient, add_tensor()},
                         .output = gradient});
  optimize_.push_back({.id = node_count_++,
                       .op = "sgd",
                       .compute = sgd,
                       .inputs = {weights, gradient},
                       .output = weights});
}

void Model::load_batch() {
  PROF_SCOPE("load batch", prof::Kind::DataLoad);
  Tensor& features = tensors_[features_];
  Tensor& labels = tensors_[labels_] = {kBatch, kClasses};
  std::normal_distribution<float> normal;
  for (float& value : features.values) value = normal(random_);
  for (std::int64_t row = 0; row < kBatch; ++row) {
    const float* first = features.row(row);
    labels.row(row)[std::max_element(first, first + kClasses) - first] = 1;
  }
}

float Model::train_step(Executor& executor, long micro_batches) {
  for (long batch = 0; batch < micro_batches; ++batch) {
    load_batch();
    {
      const prof::JobScope job("forward job", batch);
      PROF_SCOPE("forward", prof::Kind::Forward);
      executor.run(forward_, tensors_);
    }
    const prof::JobScope job("backward job", batch);
    PROF_SCOPE("backward", prof::Kind::Backward);
    executor.run(backward_, tensors_);
    if (batch > 0) executor.run(accumulate_, tensors_);
    if (batch + 1 == micro_batches) break;
    for (const Node& sum : accumulate_) tensors_[sum.inputs[1]] = std::move(tensors_[sum.output]);
  }
  PROF_SCOPE("optimize", prof::Kind::Optimize);
  executor.run(optimize_, tensors_);
  return tensors_[loss_].values[0];
}

}  // namespace sample
