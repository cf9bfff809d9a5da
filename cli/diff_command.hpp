#pragma once

#include "cli/commands.hpp"

namespace prof::cli {

struct DiffArguments {
  Input before;
  Input after;
  std::optional<std::string> range;  // of each that has none of its own
  std::optional<std::string> fail_above;
  std::optional<std::string> step;
  std::optional<std::size_t> top;
  bool whole = false;
  bool json = false;
  bool markdown = false;
};

// Returns the exit status.
int compare_runs(const DiffArguments& arguments);

}  // namespace prof::cli
