#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "collector/base/sqlite.hpp"
#include "collector/store/memory_row.hpp"

namespace prof::store {

// A node of a tree of calls. It stands for the stack of which it is the innermost. 0 is no stack.
enum class FrameId : std::uint32_t {};

struct FrameNode {
  FrameId parent{};  // its caller
  LabelId function{};
  LabelId file{};
  std::uint32_t line = 0;
  LabelId module{};
  std::uint32_t offset = 0;  // in the module, where there is no line
  bool is_inlined = false;   // into its parent

  bool operator==(const FrameNode&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const FrameNode& node) {  // NOLINT(*-identifier-naming)
    const auto pair = [](std::uint64_t high, std::uint64_t low) { return high << 32 | low; };
    return Hash::combine(std::move(hash), pair(number(node.parent), number(node.function)),
                         pair(node.line ^ node.offset, number(node.file)));
  }
};

// Frames with consecutive ids, as they are stored.
struct FramePage {
  static constexpr std::size_t kFrames = 4096;

  FrameId first{};
  std::vector<FrameNode> nodes;

  [[nodiscard]] bool holds(FrameId id) const { return number(id) - number(first) < nodes.size(); }

  static void write(const sqlite::Database& database, BlobWriter& blobs, FrameId first,
                    std::span<const FrameNode> nodes);
  // The page that holds `id`. Throws Corrupt if there is none.
  static FramePage read(const sqlite::Database& database, BlobReader& blobs, FrameId id);
};

// Ids run from 1 with no gaps.
std::uint32_t count_frames(const sqlite::Database& database);

}  // namespace prof::store
