#include "executor.hpp"

#include <prof/prof.hpp>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include "device.hpp"

namespace sample {
namespace {

std::vector<const Tensor*> gather_inputs(const Node& node, const std::vector<Tensor>& tensors) {
  PROF_SCOPE("check shapes", prof::Kind::ShapeInference, prof::Level::Operator);
  std::vector<const Tensor*> inputs;
  inputs.reserve(node.inputs.size());
  for (const Slot slot : node.inputs) inputs.push_back(&tensors[slot]);
  if (node.op == "matmul" && inputs[0]->columns != inputs[1]->rows)
    throw std::invalid_argument("a matmul's shapes do not fit");
  return inputs;
}

Tensor run_anywhere(const Node& node, Inputs inputs) {
  PROF_SCOPE("compute", prof::Kind::Compute, prof::Level::Operator);
  std::optional<Tensor> result = run_on_device(node.op, inputs);
  return result ? std::move(*result) : node.compute(inputs);
}

void compute(const Node& node, std::vector<Tensor>& tensors) {
  constexpr std::array kInputNames{"a", "b"};
  const prof::OperatorScope op(node.op, node.id);
  const std::vector<const Tensor*> inputs = gather_inputs(node, tensors);
  for (std::size_t index = 0; index < inputs.size(); ++index)
    op.input(kInputNames.at(index), "float32", inputs[index]->shape());
  Tensor result = run_anywhere(node, inputs);
  PROF_SCOPE("free old output", prof::Kind::GarbageCollection, prof::Level::Operator);
  tensors[node.output] = std::move(result);
}

}  // namespace

void Executor::run(const Graph& graph, std::vector<Tensor>& tensors) {
  PROF_SCOPE("run graph", prof::Kind::Executor);
  std::unique_lock lock(mutex_);
  for (const std::size_t node : plan(graph)) submit(graph, node, tensors);
  finished_.wait(lock, [this] { return unfinished_ == 0; });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Executor::learn_costs(prof::RunCost costs) {
  const std::scoped_lock lock(mutex_);
  costs_ = std::move(costs);
}

// The costliest go first, so that the workers finish together.
std::vector<std::size_t> Executor::plan(const Graph& graph) {
  PROF_SCOPE("plan", prof::Kind::Scheduling);
  readers_.assign(graph.size(), {});
  missing_inputs_.assign(graph.size(), 0);
  unfinished_ = graph.size();
  std::vector<std::size_t> ready;
  for (std::size_t reader = 0; reader < graph.size(); ++reader) {
    for (std::size_t writer = 0; writer < reader; ++writer) {
      if (std::ranges::count(graph[reader].inputs, graph[writer].output) == 0) continue;
      readers_[writer].push_back(reader);
      ++missing_inputs_[reader];
    }
    if (missing_inputs_[reader] == 0) ready.push_back(reader);
  }
  std::ranges::stable_sort(ready, std::greater(), [&](std::size_t node) {
    const prof::OperatorCost* cost = costs_.find(graph[node].id);
    return cost != nullptr ? cost->mean_ns() : 0;
  });
  return ready;
}

void Executor::submit(const Graph& graph, std::size_t node, std::vector<Tensor>& tensors) {
  pool_.submit([this, &graph, node, &tensors, is_needed = !failure_] {
    std::exception_ptr failure;
    try {
      if (is_needed) compute(graph[node], tensors);
      operators_run_(graph[node].op).add();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    PROF_SCOPE("schedule", prof::Kind::Scheduling);
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = failure;
    for (const std::size_t reader : readers_[node]) {
      if (--missing_inputs_[reader] == 0) submit(graph, reader, tensors);
    }
    if (--unfinished_ == 0) finished_.notify_one();
  });
}

}  // namespace sample
