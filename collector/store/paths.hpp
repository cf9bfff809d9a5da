#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "collector/store/blob.hpp"
#include "collector/store/row.hpp"

namespace prof::store {

enum class PathId : std::uint32_t { Root, Omitted };

// Totals by call path. Past `limit` paths, new ones are all counted under PathId::Omitted.
class PathTotals {
 public:
  struct Node {
    PathId parent{};
    NameId name{};
    std::int64_t calls = 0;
    std::int64_t unfinished = 0;
    std::int64_t duration = 0;
    std::int64_t in_children = 0;
    std::int64_t on_device = 0;  // of `duration`
  };
  static constexpr std::size_t kFirstNode = 2;

  explicit PathTotals(std::size_t limit) : limit_(limit) {}

  PathId child(PathId parent, NameId name) {
    const std::uint64_t key = std::uint64_t{number(parent)} << 32 | number(name);
    Recent& recent = recent_[key * 0x9e37'79b9'7f4a'7c15 >> (64 - kRecentBits)];
    if (recent.key != key) [[unlikely]] {
      recent = {.key = key, .path = find_or_add(key, parent, name)};
    }
    return recent.path;
  }

  // A `sign` of -1 takes a span back out.
  void add(PathId path, const Row& span, std::int64_t sign = 1) {
    Node& node = nodes_[number(path)];
    node.calls += sign;
    if (span.has(Row::kUnfinished | Row::kOnDevice)) [[unlikely]] {
      node.unfinished += span.has(Row::kUnfinished) ? sign : 0;
      node.on_device += span.has(Row::kOnDevice) ? sign * span.duration() : 0;
    }
    node.duration += sign * span.duration();
    node.in_children += sign * span.value;
  }

  // Each path's self time, along the path in reverse: a name, its caller, and so on.
  [[nodiscard]] PathTotals bottom_up(std::uint32_t max_depth) const;

  // A parent comes before its children.
  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  [[nodiscard]] std::int64_t omitted_spans() const { return nodes_[number(PathId::Omitted)].calls; }

  std::string_view encode(BlobWriter& writer) const;
  // For reading only: child() does not know the decoded paths.
  static PathTotals decode(BlobReader& reader, std::string_view blob);

 private:
  static constexpr unsigned kRecentBits = 12;
  struct Recent {
    std::uint64_t key = UINT64_MAX;
    PathId path{};
  };

  PathId find_or_add(std::uint64_t key, PathId parent, NameId name);

  std::size_t limit_;
  std::vector<Node> nodes_ = std::vector<Node>(kFirstNode);
  std::vector<Recent> recent_ = std::vector<Recent>(std::size_t{1} << kRecentBits);
  absl::flat_hash_map<std::uint64_t, PathId> by_key_;
};

}  // namespace prof::store
