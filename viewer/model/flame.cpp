#include "viewer/model/flame.hpp"

#include <algorithm>

namespace prof::viewer {
namespace {

// Steps and summaries cover the time of other spans once more.
bool is_host_work(const TreeNode& node) {
  const bool can_be_on_device =
      node.kind == Kind::Kernel || node.kind == Kind::Memcpy || node.kind == Kind::Memset;
  return (!can_be_on_device || node.device_ns < node.total_ns) && node.kind != Kind::DeviceScope &&
         node.kind != Kind::DeviceWait && node.kind != Kind::Step && node.kind != Kind::Summary;
}

std::int64_t weight_of(const TreeNode& node, Measure measure) {
  if (measure == Measure::DeviceTime) return node.device_ns;
  if (measure == Measure::AllocatedBytes) return static_cast<std::int64_t>(node.allocated_bytes);
  return is_host_work(node) ? node.total_ns : 0;
}

}  // namespace

Flame::Flame(const CallTree& tree, Measure measure) {
  const std::size_t root = tree.nodes.size();
  std::vector<double> widths(root + 1);
  std::vector<std::vector<std::size_t>> children(root + 1);
  for (std::size_t node = root; node-- > 0;) {
    widths[node] =
        std::max(widths[node], static_cast<double>(weight_of(tree.nodes[node], measure)));
    const std::size_t parent = tree.nodes[node].parent.value_or(root);
    widths[parent] += widths[node];
    if (widths[node] > 0) children[parent].push_back(node);
  }
  width_ = widths[root];
  for (std::vector<Box> above{{.node = root}}; true; above = levels_.back()) {
    std::vector<Box> level;
    for (const Box& parent : above) {
      std::vector<std::size_t>& own = children[parent.node];
      std::ranges::sort(own, {}, [&](std::size_t node) { return std::pair(-widths[node], node); });
      for (double start = parent.start; const std::size_t node : own) {
        level.push_back({node, start, widths[node], weight_of(tree.nodes[node], measure)});
        start += widths[node];
      }
    }
    if (level.empty()) break;
    levels_.push_back(std::move(level));
  }
}

const Flame::Box* Flame::box_at(std::size_t depth, double position) const {
  if (depth >= levels_.size()) return nullptr;
  const auto after = std::ranges::upper_bound(levels_[depth], position, {}, &Box::start);
  if (after == levels_[depth].begin()) return nullptr;
  return position < after[-1].start + after[-1].width ? &after[-1] : nullptr;
}

}  // namespace prof::viewer
