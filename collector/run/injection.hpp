// How prof's libraries get into the program: by the variables that NVTX, CUDA and OpenCL read.
#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "collector/run/run.hpp"

namespace prof::run {

struct Injection {
  std::vector<std::pair<std::string, std::string>> variables;
  std::vector<std::string> warnings;
  // Empty where CUDA can be traced, or was not wanted. It matters only to a program that uses CUDA.
  std::string cuda_problem;
};

// `timer_ns` is the period of samples that the program is to take itself, or 0.
Injection plan_injection(const RunOptions& options, std::int64_t timer_ns);

// As execvp() would find it. Empty if it would not.
std::filesystem::path find_command(const std::string& command);

// Whether the program that `command` names has CUDA kernels of its own, or links the CUDA runtime.
bool is_cuda_program(const std::string& command);

// The file of a built-in plug-in or shim, such as "cuda". Empty if this build lacks it.
std::filesystem::path own_library(const std::filesystem::path& folder, std::string_view name);

}  // namespace prof::run
