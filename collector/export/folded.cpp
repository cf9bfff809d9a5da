// Stacks as lines of text, "main;load;parse 12", which flame graph tools read.
#include <fmt/format.h>
#include <prof/memory_report.hpp>
#include <prof/stacks.hpp>

#include <algorithm>

#include "collector/export/exporters.hpp"

namespace prof::exporters {
namespace {

// The format has no escapes.
std::string step_for(std::string name) {
  std::ranges::replace(name, ';', ':');
  std::ranges::replace_if(name, [](unsigned char byte) { return byte < ' '; }, ' ');
  return name.empty() ? "-" : name;
}

// Each node's total, less those of its children.
template <class Total>
std::vector<std::int64_t> own_parts(const CallTree& tree, Total TreeNode::* total) {
  std::vector<std::int64_t> own(tree.nodes.size());
  for (std::size_t index = 0; index < own.size(); ++index) {
    const TreeNode& node = tree.nodes[index];
    own[index] += static_cast<std::int64_t>(node.*total);
    if (node.parent) own[*node.parent] -= static_cast<std::int64_t>(node.*total);
  }
  return own;
}

void write_tree(const CallTree& tree, const std::vector<std::int64_t>& own, const std::string& root,
                const ByteSink& sink) {
  constexpr std::size_t kBatchBytes = 1 << 20;
  std::string text;
  std::string path = root;
  std::vector<std::size_t> ends{root.size()};
  for (std::size_t index = 0; index < own.size(); ++index) {
    ends.resize(tree.nodes[index].depth + 1);
    path.resize(ends.back());
    if (!path.empty()) path += ';';
    path += step_for(tree.nodes[index].name);
    ends.push_back(path.size());
    if (own[index] > 0) text += fmt::format("{} {}\n", path, own[index]);
    if (text.size() >= kBatchBytes) sink(std::exchange(text, {}));
  }
  sink(text);
}

void write_memory(const Trace& trace, MemoryMeasure measure, const ExportOptions& options,
                  const ByteSink& sink) {
  const std::vector<AllocatorInfo> allocators =
      options.allocator ? select_allocators(trace, *options.allocator) : trace.allocators();
  if (allocators.empty())
    throw Error("the trace has no allocators; record it with prof run --heap");
  for (const AllocatorInfo& allocator : allocators) {
    const CallTree tree = memory_tree(trace, allocator.id, measure, {.progress = options.progress});
    write_tree(tree, own_parts(tree, &TreeNode::allocated_bytes), step_for(allocator.label()),
               sink);
  }
}

}  // namespace

void write_folded(const Trace& trace, const ExportOptions& options, const ByteSink& sink) {
  const bool has_samples = count_samples(trace) > 0;
  switch (options.stacks.value_or(has_samples ? Stacks::Samples : Stacks::Spans)) {
    case Stacks::Samples: {
      if (!has_samples)
        throw Error("the trace has no CPU samples; see prof summary --view samples");
      const CallTree tree = sample_tree(trace, {.progress = options.progress});
      return write_tree(tree, own_parts(tree, &TreeNode::calls), "", sink);
    }
    case Stacks::Spans: {
      const CallTree tree = call_tree(trace, {.progress = options.progress});
      if (tree.nodes.empty())
        throw Error("the trace has no CPU samples or spans to make stacks of");
      std::vector<std::int64_t> own(tree.nodes.size());
      std::ranges::transform(tree.nodes, own.begin(), &TreeNode::self_ns);
      return write_tree(tree, own, "", sink);
    }
    case Stacks::Peak:
      return write_memory(trace, MemoryMeasure::Peak, options, sink);
    case Stacks::Leaked:
      return write_memory(trace, MemoryMeasure::Leaked, options, sink);
    case Stacks::Allocated:
      return write_memory(trace, MemoryMeasure::Allocated, options, sink);
  }
}

}  // namespace prof::exporters
