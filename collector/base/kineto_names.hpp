// The names that PyTorch's Kineto gives things, for the export and the import alike.
#pragma once

#include <prof/kind.hpp>

#include <array>
#include <string_view>
#include <utility>

namespace prof::kineto {

// Kineto's key, and where the same is in a Device's properties.
constexpr std::array<std::pair<const char*, const char*>, 12> kDeviceProperties{{
    {"totalGlobalMem", "/memory_bytes"},
    {"computeMajor", "/compute_capability/0"},
    {"computeMinor", "/compute_capability/1"},
    {"maxThreadsPerBlock", "/max_threads_per_block"},
    {"maxThreadsPerMultiprocessor", "/max_threads_per_sm"},
    {"regsPerBlock", "/max_registers_per_block"},
    {"regsPerMultiprocessor", "/max_registers_per_sm"},
    {"warpSize", "/warp_size"},
    {"sharedMemPerBlock", "/max_shared_bytes_per_block"},
    {"sharedMemPerMultiprocessor", "/max_shared_bytes_per_sm"},
    {"numSms", "/sm_count"},
    {"sharedMemPerBlockOptin", "/max_shared_bytes_per_block_opt_in"},
}};

// Our own name for a kind that Kineto lacks.
inline std::string_view category_of(Kind kind, std::string_view name) {
  switch (kind) {
    case Kind::Scope:
      return "user_annotation";
    case Kind::Operator:
      return "cpu_op";
    case Kind::Python:
      return "python_function";
    case Kind::Runtime:
      return name.starts_with("cu") && !name.starts_with("cuda") ? "cuda_driver" : "cuda_runtime";
    case Kind::Memcpy:
      return "gpu_memcpy";
    case Kind::Memset:
      return "gpu_memset";
    case Kind::DeviceScope:
      return "gpu_user_annotation";
    default:
      return to_string(kind);
  }
}

}  // namespace prof::kineto
