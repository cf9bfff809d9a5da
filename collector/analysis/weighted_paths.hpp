#pragma once

#include <prof/summary.hpp>

#include <functional>
#include <vector>

#include "collector/store/memory_reader.hpp"

namespace prof::analysis {

// Adds up stacks into a tree of names. The weight takes the place of time.
class WeightedPaths {
 public:
  using Finish = std::function<void(TreeNode&)>;

  explicit WeightedPaths(const Trace& trace);
  WeightedPaths(const WeightedPaths&) = delete;
  WeightedPaths& operator=(const WeightedPaths&) = delete;

  store::PathId child(store::PathId parent, store::NameId name) {
    return paths_.child(parent, name);
  }
  // With a step for each function of the stack.
  store::PathId extend(store::PathId parent, store::FrameId stack);
  void add(store::PathId path, std::int64_t weight, std::int64_t count);

  // Each node has its weights as its times, and its count as its calls, until `finish` moves them.
  CallTree tree(const TreeOptions& options, const Finish& finish);

 private:
  struct Sum {
    std::int64_t weight = 0;
    std::int64_t count = 0;
  };

  const Trace& trace_;
  store::PathTotals paths_;
  absl::flat_hash_map<std::pair<store::PathId, store::FrameId>, store::PathId> known_;
  std::vector<Sum> own_;  // by path
};

}  // namespace prof::analysis
