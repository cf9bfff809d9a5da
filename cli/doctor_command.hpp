#pragma once

#include <optional>

#include "cli/commands.hpp"

namespace prof::cli {

struct DoctorArguments {
  std::optional<std::size_t> top;
  std::optional<std::size_t> steps;
  bool launched_only = false;
};

void examine(const Input& input, const DoctorArguments& arguments);

}  // namespace prof::cli
