#pragma once

#include <absl/strings/ascii.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace prof::analysis {

enum class KernelPurpose : std::uint8_t { Compute, Collective, Copy };

// Only its name tells. ROCm copies with kernels.
inline KernelPurpose purpose_of_kernel(std::string_view name) {
  if (name.starts_with("MEMORY_COPY_") || name.starts_with("__amd_rocclr_copyBuffer"))
    return KernelPurpose::Copy;
  const std::string lower = absl::AsciiStrToLower(std::string(name));
  return lower.contains("nccl") || lower.contains("rccl") || lower.contains("cross_device_reduce")
             ? KernelPurpose::Collective
             : KernelPurpose::Compute;
}

}  // namespace prof::analysis
