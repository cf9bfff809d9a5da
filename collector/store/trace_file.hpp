#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "collector/base/output_file.hpp"
#include "collector/base/sqlite.hpp"

namespace prof::store {

// Makes a trace from a file of another kind.
struct Importer {
  // By the file's first 100 bytes.
  bool (*recognises)(std::string_view start);
  // `name` is the source's name in messages.
  void (*convert)(const std::string& name, const std::filesystem::path& source,
                  const OutputFile& trace);
};

// Opens a .profdb, or what `importer` takes, gzipped or not, for reading only. Throws an Error that
// names the cause if the file is missing, truncated, foreign or of a newer version.
sqlite::Database open_trace_file(const std::filesystem::path& path, const Importer* importer);

}  // namespace prof::store
