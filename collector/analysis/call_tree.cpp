#include <prof/summary.hpp>

#include <algorithm>
#include <numeric>
#include <queue>
#include <span>

#include "collector/analysis/path_memory.hpp"
#include "collector/analysis/path_totals.hpp"
#include "collector/analysis/path_tree.hpp"
#include "collector/analysis/share.hpp"
#include "collector/trace/event_scan.hpp"

namespace prof {
namespace {

using store::PathId;
using store::PathTotals;

// Each path's children, the heaviest first. A path weighs as much as the largest in its subtree,
// which can be longer than its parent.
class Children {
 public:
  explicit Children(const std::vector<PathTotals::Node>& nodes)
      : nodes_(nodes), weights_(nodes.size()), order_(nodes.size() - PathTotals::kFirstNode) {
    for (std::size_t path = nodes.size() - 1; path >= PathTotals::kFirstNode; --path) {
      weights_[path] = std::max(weights_[path], nodes[path].duration);
      std::int64_t& of_parent = weights_[store::number(nodes[path].parent)];
      of_parent = std::max(of_parent, weights_[path]);
    }
    std::iota(order_.begin(), order_.end(), PathTotals::kFirstNode);
    // A scope that moved up beside its parent leaves the path that it began on unused.
    std::erase_if(order_, [&](std::uint32_t path) { return nodes[path].calls == 0; });
    std::ranges::sort(order_, {}, [&](std::uint32_t path) {
      return std::tuple(nodes[path].parent, -weights_[path], path);
    });
  }

  [[nodiscard]] std::size_t count() const { return order_.size(); }
  [[nodiscard]] std::int64_t weight_of(std::uint32_t path) const { return weights_[path]; }
  [[nodiscard]] std::span<const std::uint32_t> of(std::uint32_t path) const {
    return std::ranges::equal_range(order_, static_cast<PathId>(path), {},
                                    [&](std::uint32_t child) { return nodes_[child].parent; });
  }

 private:
  const std::vector<PathTotals::Node>& nodes_;
  std::vector<std::int64_t> weights_;
  std::vector<std::uint32_t> order_;
};

// Grows the tree from its root, always by the largest path that it can reach.
std::vector<bool> choose_paths(const std::vector<PathTotals::Node>& nodes, const Children& children,
                               const TreeOptions& options) {
  struct Siblings {
    std::span<const std::uint32_t> rest;
    std::uint32_t depth;
  };
  const auto smaller = [&](const Siblings& a, const Siblings& b) {
    return children.weight_of(a.rest.front()) < children.weight_of(b.rest.front());
  };
  std::priority_queue<Siblings, std::vector<Siblings>, decltype(smaller)> reachable(smaller);
  const auto offer = [&](Siblings siblings) {
    if (!siblings.rest.empty() && siblings.depth < options.max_depth) reachable.push(siblings);
  };
  offer({.rest = children.of(0), .depth = 0});
  std::vector<bool> chosen(nodes.size());
  for (std::size_t count = 0; count < options.top && !reachable.empty(); ++count) {
    const Siblings best = reachable.top();
    reachable.pop();
    chosen[best.rest.front()] = true;
    offer({.rest = best.rest.subspan(1), .depth = best.depth});
    offer({.rest = children.of(best.rest.front()), .depth = best.depth + 1});
  }
  return chosen;
}

}  // namespace

PathTotals analysis::bottom_up(const PathTotals& paths, const TreeOptions& options) {
  constexpr std::uint32_t kMostCallers = 256;
  return paths.bottom_up(std::min(options.max_depth, kMostCallers));
}

CallTree call_tree(const Trace& trace, const TreeOptions& options) {
  PathTotals paths = analysis::path_totals(trace, analysis::Paths::All, options.progress);
  if (options.bottom_up) paths = analysis::bottom_up(paths, options);
  const std::vector<std::int64_t> device_ns = analysis::device_time_by_path(paths);
  const std::vector<analysis::Allocated> allocated =
      options.bottom_up ? std::vector<analysis::Allocated>(paths.nodes().size())
                        : analysis::allocated_by_path(trace, paths);
  const TimeRange extent = trace.extent();
  return analysis::tree_of(trace, paths, options, [&](std::size_t path, TreeNode& node) {
    node.device_ns = device_ns[path];
    node.allocations = allocated[path].count;
    node.allocated_bytes = allocated[path].bytes;
    node.share = analysis::share_of(node.total_ns, extent);
  });
}

CallTree analysis::tree_of(const Trace& trace, const PathTotals& paths, const TreeOptions& options,
                           const std::function<void(std::size_t, TreeNode&)>& finish) {
  const std::vector<PathTotals::Node>& nodes = paths.nodes();
  const Children children(nodes);
  const std::vector<bool> chosen = choose_paths(nodes, children, options);

  CallTree tree{.paths = children.count(), .omitted_spans = paths.omitted_spans()};
  trace::Presenter presenter(trace.view().reader());
  struct Siblings {
    std::span<const std::uint32_t> rest;
    std::optional<std::size_t> parent;
  };
  // A loop, since a tree can be deeper than the stack.
  for (std::vector<Siblings> levels{{.rest = children.of(0)}}; !levels.empty();) {
    Siblings& level = levels.back();
    if (level.rest.empty() || !chosen[level.rest.front()]) {
      levels.pop_back();
      continue;
    }
    const std::uint32_t path = level.rest.front();
    level.rest = level.rest.subspan(1);
    const PathTotals::Node& node = nodes[path];
    const store::Name name = presenter.name(node.name);
    tree.nodes.push_back({.parent = level.parent,
                          .depth = static_cast<std::uint32_t>(levels.size() - 1),
                          .name = std::string(name.text),
                          .kind = name.kind,
                          .calls = node.calls,
                          .unfinished = node.unfinished,
                          .total_ns = node.duration,
                          .self_ns = node.duration - node.in_children});
    finish(path, tree.nodes.back());
    levels.push_back({.rest = children.of(path), .parent = tree.nodes.size() - 1});
  }
  return tree;
}

}  // namespace prof
