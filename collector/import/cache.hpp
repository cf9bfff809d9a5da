#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "collector/base/output_file.hpp"

namespace prof::import {

// Where the import of one file is kept: in a private folder, under a name that changes with the
// file and with prof itself.
class CacheEntry {
 public:
  // Empty for a small file, or where there is no folder to use.
  static std::optional<CacheEntry> of(const std::filesystem::path& source);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  // Also marks it as just used.
  [[nodiscard]] bool exists() const;
  // Publishes `file`, unless the source has changed meanwhile, and removes the least recently used
  // entries that no longer fit.
  void keep(OutputFile& file) const;

 private:
  std::filesystem::path source_;
  std::filesystem::path path_;
  std::uint64_t limit_bytes_ = 0;
};

}  // namespace prof::import
