// Tells files apart by what is in them.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "collector/import/source.hpp"

namespace prof::import {

// By the first few thousand bytes, of a file that is not a database. Throws if none takes it.
Importer importer_for(const std::string& name, std::string_view start);
// By its tables.
Importer importer_for_database(const std::string& name, const std::filesystem::path& path);

}  // namespace prof::import
