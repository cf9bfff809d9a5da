// The SQLite export of Nsight Systems.
#pragma once

#include "collector/base/sqlite.hpp"
#include "collector/import/source.hpp"

namespace prof::import::nsys {

bool is_export(const sqlite::Database& database);
std::int64_t import_export(const Source& source, tree::TraceBuilder& builder);

}  // namespace prof::import::nsys
