#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "collector/base/sqlite.hpp"

namespace prof::store {

// In all of these, `name` is the file's name in messages.

// The first 100 bytes at most. Throws if it is missing, or not a file that can be read.
std::string read_header(const std::string& name, const std::filesystem::path& path);
// Both hold for a file that is cut off too early to tell.
bool starts_as_database(std::string_view start);
bool starts_as_profdb(std::string_view start);

// Any SQLite file, for reading only, and so that nothing in it gets to run. Throws if it is cut
// off.
sqlite::Database open_database(const std::string& name, const std::filesystem::path& path);
// The same for a .profdb. Throws if it is of a newer version.
sqlite::Database open_trace_file(const std::string& name, const std::filesystem::path& path);

}  // namespace prof::store
