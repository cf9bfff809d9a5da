// Python's plain data, as a pickle holds it.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace prof::import::torch {

// A value takes 12 bytes, each reference to it 4, and equal strings are one value. Values may be
// shared and may hold themselves, so whoever walks them must bound the walk.
class Pickle {
 public:
  enum class Ref : std::uint32_t {};
  enum class Type : std::uint8_t {
    None,
    Bool,
    Natural,
    Negative,
    Huge,  // an integer beyond 64 bits, whose value is not kept
    Float,
    String,
    Bytes,
    Tuple,
    List,
    Set,
    Dict,  // its items are keys and values in turn
  };

  static constexpr unsigned kMaxDepth = 64;

  Pickle() = default;
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  [[nodiscard]] Type type(Ref value) const { return node(value).type; }
  // Of a Bool, a Natural, a Negative or a Float.
  [[nodiscard]] std::uint64_t bits(Ref value) const {
    return std::uint64_t{node(value).second} << 32 | node(value).first;
  }
  // Of a String or Bytes. It need not be UTF-8.
  [[nodiscard]] std::string_view text(Ref value) const { return texts_[node(value).first]; }
  // Of a container.
  [[nodiscard]] std::size_t size(Ref value) const { return node(value).second; }
  [[nodiscard]] Ref item(Ref value, std::size_t index) const {
    return items_[node(value).first + index];
  }
  [[nodiscard]] std::optional<Ref> find_string(std::string_view text) const;
  // Of all the containers together.
  [[nodiscard]] std::size_t total_items() const { return total_items_; }

  // These throw an Error past a limit.
  Ref add(Type type, std::uint64_t bits = 0);
  Ref add_text(Type type, std::string_view text);
  void extend(Ref container, std::span<const Ref> items);

 private:
  struct Node {
    std::uint32_t first;   // a number's low half, or the index of a text or of the first item
    std::uint32_t second;  // its high half, or the count of items
    Type type;
    std::uint8_t depth = 0;
    bool has_room = false;  // for items up to the next power of two
  };

  [[nodiscard]] const Node& node(Ref value) const {
    return nodes_[static_cast<std::size_t>(value)];
  }
  void make_room(Node& container, std::size_t size);
  bool share_items(Node& list, std::span<const Ref> items);

  // Deques, since a vector that grows holds its content twice.
  std::deque<Node> nodes_;
  std::deque<Ref> items_;
  std::deque<std::string> texts_;
  absl::flat_hash_map<std::string_view, Ref> strings_;
  // By a hash of its items, the latest list that had them: the index of the first, and the count.
  std::vector<std::pair<std::uint32_t, std::uint32_t>> lists_{std::size_t{1} << 15};
  std::size_t total_items_ = 0;
};

}  // namespace prof::import::torch
