// Generates OpenCL source for an operator and a shape, and tells prof what each stage made.
#pragma once

#include <prof/artifacts.hpp>

#include <cstdint>
#include <optional>
#include <string>

namespace sample {

struct KernelSource {
  std::string name;
  std::string text;
  prof::KernelGroup group;  // for whatever becomes of it
};

// Empty for an operator that has to run on the host. `inner` is the number of the first input's
// columns.
std::optional<std::string> kernel_name(const std::string& op, std::int64_t inner);
KernelSource generate_kernel(const std::string& op, std::int64_t inner, const std::string& device);

}  // namespace sample
