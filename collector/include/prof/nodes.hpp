// The node tree of a trace, read a piece at a time as it is walked. Link prof::collector.
//
//   void print(const prof::Node& node) {
//     std::cout << node << "\n";
//     for (const prof::Node& child : node.children()) print(child);
//   }
//   for (const prof::Node& root : prof::NodeTree(trace).roots()) print(root);
//
// A Node keeps what it needs alive. A Trace, its trees and their nodes belong to one thread at a
// time.
#pragma once

#include <prof/detail/counted.hpp>
#include <prof/trace.hpp>

#include <array>
#include <cstdint>
#include <iosfwd>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace prof {

namespace nodes {
class Forest;
struct Page;
struct Search;
}  // namespace nodes

// Scopes hold scopes, runtime calls and memory events. A runtime call holds the work that it
// launched.
enum class NodeType : std::uint8_t { Host, Runtime, Device, Memory };

struct NodeInput {
  std::string name;
  std::string dtype;
  std::vector<std::int64_t> shape;
};

// What a device did not tell is 0, or empty.
struct DeviceWork {
  std::string device;  // as in "cuda:0"
  std::int64_t context = 0;
  std::int64_t stream = 0;
  std::optional<std::int64_t> queued_ns;
  std::optional<std::int64_t> submitted_ns;
  std::optional<std::int64_t> completed_ns;

  // Of a kernel.
  std::array<std::int64_t, 3> grid{};
  std::array<std::int64_t, 3> block{};
  std::int64_t static_shared_bytes = 0;
  std::int64_t dynamic_shared_bytes = 0;
  std::int64_t registers_per_thread = 0;
  std::int64_t local_bytes_per_thread = 0;
  double blocks_per_sm = 0;
  double warps_per_sm = 0;
  double occupancy = 0;  // theoretical, from 0 to 1

  // Of a copy or a fill.
  std::int64_t bytes = 0;
  std::string direction;  // as in "HtoD"
  std::string source;     // the kinds of memory, as in "pinned"
  std::string target;
  std::int64_t fill_value = 0;
};

class Nodes;

class Node {
 public:
  [[nodiscard]] NodeType type() const;
  // Of a memory event, "allocate", "free" and so on. Valid as long as this Node.
  [[nodiscard]] std::string_view name() const;
  [[nodiscard]] Kind kind() const;
  [[nodiscard]] std::int64_t start_ns() const;
  [[nodiscard]] std::int64_t end_ns() const;
  [[nodiscard]] std::int64_t duration_ns() const { return end_ns() - start_ns(); }
  [[nodiscard]] std::int64_t self_ns() const;
  [[nodiscard]] bool finished() const;

  // None for a memory event.
  [[nodiscard]] SpanId id() const;
  [[nodiscard]] SpanId parent_id() const;
  // A runtime call and its work have the same: the call's id.
  [[nodiscard]] SpanId correlation() const;
  // Either may be all zeros, for a memory event that no thread made.
  [[nodiscard]] const Process& process() const;
  [[nodiscard]] const Track& track() const;

  // Its host and runtime nodes, then its device work, then its memory events.
  [[nodiscard]] Nodes children() const;
  [[nodiscard]] Nodes children(NodeType type) const;

  // The rest is worked out on each call.
  [[nodiscard]] std::optional<std::int64_t> operator_id() const;
  [[nodiscard]] std::vector<NodeInput> inputs() const;
  // Innermost first, where one was recorded.
  [[nodiscard]] std::vector<std::string> stack() const;
  // Every argument: text as it is, and anything else as JSON.
  [[nodiscard]] std::map<std::string, std::string> attributes() const;
  [[nodiscard]] std::string args_json() const;

  // Each throws for a node of another type. The event's text is valid as long as this Node.
  [[nodiscard]] DeviceWork device_work() const;
  [[nodiscard]] MemoryEvent memory_event() const;
  [[nodiscard]] const AllocatorInfo& allocator() const;

 private:
  friend class Nodes;
  friend class nodes::Forest;

  Node() = default;

  detail::Ref<nodes::Forest> forest_;
  detail::Ref<nodes::Page> page_;
  std::size_t index_ = 0;
};

// On one line.
std::ostream& operator<<(std::ostream& out, const Node& node);

// A list for a range-based for. It is read as it is walked, and can be walked again.
class Nodes {
 public:
  class Iterator {
   public:
    using value_type = Node;                 // NOLINT(*-identifier-naming)
    using difference_type = std::ptrdiff_t;  // NOLINT(*-identifier-naming)

    const Node& operator*() const { return node_; }
    const Node* operator->() const { return &node_; }
    Iterator& operator++();
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return !node_.page_; }

   private:
    friend class Nodes;
    friend class nodes::Forest;

    // What is looked for, and how far that has come.
    struct Cursor {
      const nodes::Search* search = nullptr;
      std::uint64_t parent = 0;
      std::int64_t start_ns = 0;
      std::int64_t end_ns = 0;
      std::size_t source = 0;
      std::uint8_t types = 0;
    };

    Node node_;
    Cursor cursor_;
  };

  [[nodiscard]] Iterator begin() const;
  [[nodiscard]] static std::default_sentinel_t end() { return {}; }
  [[nodiscard]] bool empty() const { return begin() == end(); }

 private:
  friend class nodes::Forest;

  detail::Ref<nodes::Forest> forest_;  // null if there can be none
  Iterator::Cursor cursor_;
};

class NodeTree {
 public:
  explicit NodeTree(const Trace& trace);

  // What has no parent: each track's outermost spans, device work with no launch, and memory events
  // outside any scope.
  [[nodiscard]] Nodes roots() const;
  [[nodiscard]] Nodes roots(TrackId track) const;
  [[nodiscard]] std::optional<Node> find(SpanId id) const;

 private:
  detail::Ref<nodes::Forest> forest_;
};

}  // namespace prof
