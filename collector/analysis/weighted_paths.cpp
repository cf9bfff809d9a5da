#include "collector/analysis/weighted_paths.hpp"

#include "collector/analysis/path_tree.hpp"
#include "collector/trace/view.hpp"

namespace prof::analysis {
namespace {

using store::PathId;

constexpr std::size_t kMaxWeightedPaths = 2'000'000;

}  // namespace

WeightedPaths::WeightedPaths(const Trace& trace) : trace_(trace), paths_(kMaxWeightedPaths) {}

PathId WeightedPaths::extend(PathId parent, store::FrameId stack) {
  std::vector<std::pair<store::FrameId, store::LabelId>> missing;
  while (stack != store::FrameId{} && !known_.contains({parent, stack})) {
    const store::FrameNode node = trace_.view().reader().frame(stack);
    missing.emplace_back(std::exchange(stack, node.parent),
                         node.function != store::LabelId{} ? node.function : node.file);
  }
  PathId path = stack != store::FrameId{} ? known_.at({parent, stack}) : parent;
  for (; !missing.empty(); missing.pop_back()) {
    const auto [frame, name] = missing.back();
    if (name != store::LabelId{}) path = child(path, store::name_of(name));
    known_[{parent, frame}] = path;
  }
  return path;
}

void WeightedPaths::add(PathId path, std::int64_t weight, std::int64_t count) {
  own_.resize(paths_.nodes().size());
  own_[store::number(path)].weight += weight;
  own_[store::number(path)].count += count;
}

CallTree WeightedPaths::tree(const TreeOptions& options, const Finish& finish) {
  own_.resize(paths_.nodes().size());
  std::vector<Sum> all = own_;
  for (std::size_t index = all.size() - 1; index > 0; --index) {
    const auto path = static_cast<PathId>(index);
    Sum& parent = all[store::number(paths_.nodes()[index].parent)];
    parent.weight += all[index].weight;
    parent.count += all[index].count;
    if (all[index].count == 0) continue;
    paths_.add(path, {.end = all[index].weight, .value = all[index].weight - own_[index].weight});
    paths_.add(path, {}, all[index].count - 1);
  }
  if (options.bottom_up) paths_ = bottom_up(paths_, options);
  return tree_of(trace_, paths_, options, [&](std::size_t, TreeNode& node) {
    node.share = static_cast<double>(node.total_ns) /
                 static_cast<double>(std::max<std::int64_t>(all[0].weight, 1));
    finish(node);
  });
}

}  // namespace prof::analysis
