// Opens whatever prof reads.
#pragma once

#include <prof/model.hpp>

#include <filesystem>
#include <vector>

#include "collector/base/output_file.hpp"
#include "collector/base/sqlite.hpp"

namespace prof::import {

// A .profdb as it is, and anything else as its import, gzipped or not. Throws an Error that names
// the cause. All connections are made at once, since an import may have no name afterwards.
std::vector<sqlite::Database> open_any(const std::filesystem::path& path, std::size_t connections,
                                       const Progress& progress);

// Returns false, having written nothing, for a file that is a .profdb already.
bool import_into(const std::filesystem::path& path, const OutputFile& trace,
                 const Progress& progress);

}  // namespace prof::import
