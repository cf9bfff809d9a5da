#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace prof::cli {

struct MergeArguments {
  std::vector<std::string> files;
  std::string output;
  std::optional<std::int64_t> world_size;
  bool force = false;
  bool json = false;
};

void merge_files(const MergeArguments& arguments);

}  // namespace prof::cli
