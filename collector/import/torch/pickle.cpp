#include "collector/import/torch/pickle.hpp"

#include <fmt/format.h>
#include <prof/error.hpp>

#include <algorithm>
#include <bit>

namespace prof::import::torch {
namespace {

constexpr std::size_t kMaxValues = 500'000'000;
constexpr std::size_t kMaxItems = 2'000'000'000;

}  // namespace

std::optional<Pickle::Ref> Pickle::find_string(std::string_view text) const {
  const auto found = strings_.find(text);
  return found != strings_.end() ? std::optional(found->second) : std::nullopt;
}

Pickle::Ref Pickle::add(Type type, std::uint64_t bits) {
  if (nodes_.size() == kMaxValues) throw Error("it has more than 500 million values");
  nodes_.push_back({.first = static_cast<std::uint32_t>(bits),
                    .second = static_cast<std::uint32_t>(bits >> 32),
                    .type = type,
                    .depth = type >= Type::Tuple ? std::uint8_t{1} : std::uint8_t{0}});
  return static_cast<Ref>(nodes_.size() - 1);
}

Pickle::Ref Pickle::add_text(Type type, std::string_view text) {
  if (type == Type::String) {
    if (const std::optional<Ref> known = find_string(text)) return *known;
  }
  const Ref value = add(type, texts_.size());
  texts_.emplace_back(text);
  if (type == Type::String) strings_[texts_.back()] = value;
  return value;
}

// Most containers are filled at once, and get no more than they need. One that must move takes
// spare room, so that the moves of a long list add up to little.
void Pickle::make_room(Node& container, std::size_t size) {
  const std::size_t room = container.has_room ? std::bit_ceil(container.second) : container.second;
  if (size <= room) return;
  container.has_room = container.second != 0;
  const std::size_t first = items_.size();
  const std::size_t end = first + (container.has_room ? std::bit_ceil(size) : size);
  if (end > kMaxItems) throw Error("its lists and dictionaries have more than 2 billion items");
  items_.resize(end);
  std::copy_n(items_.begin() + container.first, container.second,
              items_.begin() + static_cast<std::ptrdiff_t>(first));
  container.first = static_cast<std::uint32_t>(first);
}

// Most of a snapshot is the same few stacks over and over. A list that grows later moves out first,
// since it has no spare room. If this returns false, the items must be the next that are stored.
bool Pickle::share_items(Node& list, std::span<const Ref> items) {
  const std::string_view bytes(reinterpret_cast<const char*>(items.data()), items.size_bytes());
  auto& [first, count] = lists_[std::hash<std::string_view>()(bytes) % lists_.size()];
  if (count == items.size() && std::equal(items.begin(), items.end(), items_.begin() + first)) {
    list.first = first;
    list.second = count;
    return true;
  }
  first = static_cast<std::uint32_t>(items_.size());
  count = static_cast<std::uint32_t>(items.size());
  return false;
}

void Pickle::extend(Ref container, std::span<const Ref> items) {
  Node& target = nodes_[static_cast<std::size_t>(container)];
  unsigned depth = target.depth;
  for (const Ref item : items) depth = std::max(depth, node(item).depth + 1U);
  if (depth > kMaxDepth) throw Error(fmt::format("it is nested more than {} deep", kMaxDepth));
  target.depth = static_cast<std::uint8_t>(depth);
  total_items_ += items.size();
  if (target.type == Type::List && target.second == 0 && share_items(target, items)) return;
  make_room(target, target.second + items.size());
  std::ranges::copy(items, items_.begin() + target.first + target.second);
  target.second += static_cast<std::uint32_t>(items.size());
}

}  // namespace prof::import::torch
