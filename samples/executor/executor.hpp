#pragma once

#include <prof/executor.hpp>
#include <prof/metrics.hpp>

#include <condition_variable>
#include <exception>
#include <mutex>
#include <vector>

#include "graph.hpp"
#include "thread_pool.hpp"

namespace sample {

// Runs each node of a graph on a pool of threads, as soon as its inputs are ready.
class Executor {
 public:
  explicit Executor(int threads) : pool_(threads) {}

  // Returns when every node has run, or throws what the first to fail did.
  void run(const Graph& graph, std::vector<Tensor>& tensors);
  // From a profile of earlier runs. Any thread may call.
  void learn_costs(prof::RunCost costs);

 private:
  // Returns the nodes that are ready.
  std::vector<std::size_t> plan(const Graph& graph);
  void submit(const Graph& graph, std::size_t node, std::vector<Tensor>& tensors);

  std::mutex mutex_;
  std::condition_variable finished_;
  std::vector<std::vector<std::size_t>> readers_;
  std::vector<int> missing_inputs_;
  std::size_t unfinished_ = 0;
  std::exception_ptr failure_;
  prof::RunCost costs_;
  prof::metrics::Counter<1> operators_run_{"operators_total", "Operators that have run", "op"};
  ThreadPool pool_;
};

}  // namespace sample
