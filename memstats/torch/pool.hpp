// PyTorch's allocators, pools and streams, and what they are called in a trace.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace prof::memstats::torch {

constexpr char kAllocatorName[] = "torch";
// Of a block that its owner has freed, and that another stream may still use.
constexpr char kAwaitingFreeTag[] = "awaiting free";

struct Pool {
  bool is_small = false;
  bool is_expandable = false;
  std::uint64_t stream = 0;
  std::array<std::uint64_t, 2> private_id{};  // of a CUDA graph or a MemPool, or else zero

  bool operator==(const Pool&) const = default;
};

inline std::string place_of(std::uint64_t device) { return "cuda:" + std::to_string(device); }

// On the host PyTorch caches nothing.
constexpr bool is_caching_allocator(std::string_view name, std::string_view place) {
  return name == kAllocatorName && place != "host";
}

// To prof, stream 0 is every stream. CUDA's other handle for the default one is 1.
constexpr std::uint64_t stream_of(std::uint64_t handle) {
  return std::max<std::uint64_t>(handle, 1);
}

// As in "small", or "large (private 0,1)".
inline std::string name_of(const Pool& pool) {
  std::string name = pool.is_small ? "small" : "large";
  const auto [first, second] = pool.private_id;
  if (first != 0 || second != 0)
    name += " (private " + std::to_string(first) + ',' + std::to_string(second) + ')';
  return name;
}

constexpr bool names_small_pool(std::string_view name) { return name.starts_with("small"); }

// What the names of a private pool's small and large halves share. Empty for any other pool.
constexpr std::string_view private_part_of(std::string_view name) {
  return name.substr(std::min(name.find("(private "), name.size()));
}

}  // namespace prof::memstats::torch
