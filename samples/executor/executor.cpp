#include "executor.hpp"

#include <prof/prof.hpp>

#include <algorithm>
#include <array>
#include <utility>

#include "device.hpp"

namespace sample {
namespace {

void compute(const Node& node, std::size_t id, std::vector<Tensor>& tensors) {
  constexpr std::array kInputNames{"a", "b"};
  const prof::Scope op(node.op, prof::Kind::Operator);
  op.arg("op_id", id);
  std::vector<const Tensor*> inputs;
  for (const Slot slot : node.inputs) {
    op.input(kInputNames.at(inputs.size()), "float32", tensors[slot].shape());
    inputs.push_back(&tensors[slot]);
  }
  std::optional<Tensor> result = run_on_device(node.op, inputs);
  tensors[node.output] = result ? std::move(*result) : node.compute(inputs);
}

}  // namespace

void Executor::run(const Graph& graph, std::vector<Tensor>& tensors) {
  std::unique_lock lock(mutex_);
  plan(graph);
  for (std::size_t node = 0; node < graph.size(); ++node) {
    if (missing_inputs_[node] == 0) submit(graph, node, tensors);
  }
  PROF_SCOPE("wait for workers");
  finished_.wait(lock, [this] { return unfinished_ == 0; });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Executor::plan(const Graph& graph) {
  PROF_SCOPE("plan");
  readers_.assign(graph.size(), {});
  missing_inputs_.assign(graph.size(), 0);
  unfinished_ = graph.size();
  for (std::size_t reader = 0; reader < graph.size(); ++reader) {
    for (std::size_t writer = 0; writer < reader; ++writer) {
      if (std::ranges::count(graph[reader].inputs, graph[writer].output) == 0) continue;
      readers_[writer].push_back(reader);
      ++missing_inputs_[reader];
    }
  }
}

void Executor::submit(const Graph& graph, std::size_t node, std::vector<Tensor>& tensors) {
  pool_.submit([this, &graph, node, &tensors, is_needed = !failure_] {
    std::exception_ptr failure;
    try {
      if (is_needed) compute(graph[node], node, tensors);
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    PROF_SCOPE("schedule");
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = failure;
    for (const std::size_t reader : readers_[node]) {
      if (--missing_inputs_[reader] == 0) submit(graph, reader, tensors);
    }
    if (--unfinished_ == 0) finished_.notify_one();
  });
}

}  // namespace sample
