// An allocator's memory the slow and obvious way, to hold the real code to.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <random>
#include <string>
#include <vector>

namespace prof::test {

struct PlainPiece {
  std::uint64_t address;
  std::uint64_t bytes;
  bool is_free;
  auto operator<=>(const PlainPiece&) const = default;
};

struct PlainMemory {
  struct Block {
    std::uint64_t bytes;
    std::string scope{};
  };
  std::map<std::uint64_t, std::uint64_t> segments;
  std::map<std::uint64_t, Block> blocks;

  [[nodiscard]] std::uint64_t allocated() const {
    std::uint64_t sum = 0;
    for (const auto& [address, block] : blocks) sum += block.bytes;
    return sum;
  }
  [[nodiscard]] std::uint64_t reserved() const {
    std::uint64_t sum = 0;
    for (const auto& [base, bytes] : segments) sum += bytes;
    return sum;
  }
  [[nodiscard]] std::map<std::string, std::uint64_t> by_scope() const {
    std::map<std::string, std::uint64_t> sums;
    for (const auto& [address, block] : blocks) sums[block.scope] += block.bytes;
    return sums;
  }

  // Byte by byte.
  [[nodiscard]] std::vector<PlainPiece> pieces() const {
    std::vector<PlainPiece> all;
    for (const auto& [base, bytes] : segments) {
      for (std::uint64_t at = base; at < base + bytes; ++at) {
        if (const auto block = blocks.find(at); block != blocks.end()) {
          all.push_back({at, block->second.bytes, false});
          at += block->second.bytes - 1;
        } else if (at != base && all.back().is_free) {
          ++all.back().bytes;
        } else {
          all.push_back({at, 1, true});
        }
      }
    }
    return all;
  }
  [[nodiscard]] std::uint64_t largest_free() const {
    std::uint64_t largest = 0;
    for (const PlainPiece& piece : pieces())
      largest = std::max(largest, piece.is_free ? piece.bytes : 0);
    return largest;
  }

  [[nodiscard]] bool is_free(std::uint64_t address, std::uint64_t bytes) const {
    const auto after = blocks.lower_bound(address + bytes);
    return after == blocks.begin() ||
           std::prev(after)->first + std::prev(after)->second.bytes <= address;
  }

  // Makes one random call that is sound, on itself and on `hooks`. Addresses stay under 4,000.
  template <class Hooks>
  void take_random_step(std::mt19937_64& random, const std::string& scope, const Hooks& hooks) {
    constexpr std::uint64_t kStride = 500;
    const std::uint64_t base = random() % 8 * kStride;
    const std::uint64_t choice = random() % 100;
    const auto segment = segments.find(base);
    if (segment == segments.end())
      return hooks.reserved(base, segments[base] = 1 + random() % kStride);
    if (choice < 3) {
      const std::uint64_t bytes = choice == 0 ? 0 : 1 + random() % kStride;
      if (!is_free(base + bytes, kStride - bytes) && bytes < kStride) return;
      if (bytes > 0) return hooks.resized(base, segment->second = bytes);
      segments.erase(segment);
      return hooks.released(base);
    }
    const std::uint64_t address = base + random() % segment->second;
    const std::uint64_t bytes = std::min(1 + random() % 40, base + segment->second - address);
    if (choice < 65 && is_free(address, bytes)) {
      blocks[address] = {bytes, scope};
      hooks.allocated(address, bytes);
    } else if (const auto block = blocks.lower_bound(address);
               choice >= 65 && block != blocks.end()) {
      hooks.freed(block->first);
      blocks.erase(block);
    }
  }
};

}  // namespace prof::test
