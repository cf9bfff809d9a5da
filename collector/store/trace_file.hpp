#pragma once

#include <filesystem>

#include "collector/base/sqlite.hpp"

namespace prof::store {

// Opens a .profdb, gzipped or not, for reading only. Throws an Error that names the cause if the
// file is missing, truncated, foreign or of a newer version.
sqlite::Database open_trace_file(const std::filesystem::path& path);

}  // namespace prof::store
