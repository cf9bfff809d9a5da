#include "collector/store/paths.hpp"

#include <algorithm>
#include <utility>

namespace prof::store {
namespace {

using Node = PathTotals::Node;
constexpr std::array kSums{&Node::calls, &Node::unfinished, &Node::duration, &Node::in_children,
                           &Node::on_device};
constexpr std::size_t kMaxStoredNodes = 1 << 22;

}  // namespace

PathId PathTotals::find_or_add(std::uint64_t key, PathId parent, NameId name) {
  if (const auto found = by_key_.find(key); found != by_key_.end()) return found->second;
  if (nodes_.size() - kFirstNode >= limit_) return PathId::Omitted;
  const auto path = static_cast<PathId>(nodes_.size());
  nodes_.push_back({.parent = parent, .name = name});
  by_key_.emplace(key, path);
  return path;
}

PathTotals PathTotals::bottom_up(std::uint32_t max_depth) const {
  constexpr std::size_t kMaxReversed = 500'000;
  // A level at a time, so that the limit costs only the most distant callers.
  struct Walk {
    std::uint32_t leaf;
    PathId caller;
    PathId reversed = PathId::Root;
  };
  std::vector<Walk> walks;
  for (auto path = static_cast<std::uint32_t>(kFirstNode); path < nodes_.size(); ++path) {
    if (nodes_[path].calls != 0) walks.push_back({.leaf = path, .caller = PathId{path}});
  }
  std::ranges::stable_sort(walks, std::greater(), [&](const Walk& walk) {
    return nodes_[walk.leaf].duration - nodes_[walk.leaf].in_children;
  });
  PathTotals result(kMaxReversed);
  result.nodes_[number(PathId::Omitted)].calls = omitted_spans();
  for (std::uint32_t depth = 0; depth < max_depth && !walks.empty(); ++depth) {
    for (Walk& walk : walks) {
      const Node& leaf = nodes_[walk.leaf];
      const Node& caller = nodes_[number(walk.caller)];
      const PathId callee = std::exchange(walk.reversed, result.child(walk.reversed, caller.name));
      walk.caller = walk.reversed == PathId::Omitted ? PathId::Root : caller.parent;
      if (walk.reversed == PathId::Omitted && depth > 0) continue;
      const std::int64_t self = leaf.duration - leaf.in_children;
      Node& node = result.nodes_[number(walk.reversed)];
      node.calls += leaf.calls;
      node.unfinished += leaf.unfinished;
      node.duration += self;
      if (depth > 0) result.nodes_[number(callee)].in_children += self;
    }
    std::erase_if(walks, [](const Walk& walk) { return walk.caller == PathId::Root; });
  }
  return result;
}

std::string_view PathTotals::encode(BlobWriter& writer) const {
  const auto put = [&](auto field) {
    writer.put_column(nodes_.size(), [&](std::size_t i) { return nodes_[i].*field; });
  };
  writer.put_number(nodes_.size());
  put(&Node::parent);
  put(&Node::name);
  for (const auto sum : kSums) put(sum);
  return writer.finish();
}

PathTotals PathTotals::decode(BlobReader& reader, std::string_view blob) {
  reader.open(blob);
  PathTotals paths(0);
  std::vector<Node>& nodes = paths.nodes_;
  nodes.resize(reader.get_count(kMaxStoredNodes));
  if (nodes.size() < kFirstNode) throw Corrupt("the call tree has no root");
  reader.get_column(nodes.size(), [&](std::size_t i, std::uint64_t parent) {
    if (parent != 0 && parent >= i) throw Corrupt("the call tree has a cycle");
    nodes[i].parent = static_cast<PathId>(parent);
  });
  reader.get_column(nodes.size(), [&](std::size_t i, std::uint64_t name) {
    nodes[i].name = static_cast<NameId>(name);
  });
  for (const auto sum : kSums) {
    reader.get_column(nodes.size(), [&](std::size_t i, std::uint64_t value) {
      nodes[i].*sum = static_cast<std::int64_t>(value);
    });
  }
  return paths;
}

}  // namespace prof::store
