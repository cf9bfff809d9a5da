#include "collector/store/paths.hpp"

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
