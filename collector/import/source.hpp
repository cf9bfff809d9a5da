// What every importer is given.
#pragma once

#include <prof/model.hpp>

#include <filesystem>
#include <string>

#include "collector/tree/trace_builder.hpp"

namespace prof::import {

struct Source {
  std::string name;            // for messages
  std::filesystem::path path;  // read it with a FileReader. A database is never gzipped here
  std::filesystem::path scratch_folder;
  Progress progress;  // may be empty
};

// Fills the builder, and returns the time at which the trace ends. It throws an Error that names
// the cause, to which the file's name is then added.
using Importer = std::int64_t (*)(const Source& source, tree::TraceBuilder& builder);

}  // namespace prof::import
