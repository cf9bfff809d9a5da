// Our own .sqlite export. Its rows state the tree, so nothing is inferred from their times.
#pragma once

#include "collector/base/sqlite.hpp"
#include "collector/import/source.hpp"

namespace prof::import {

constexpr std::int64_t kExportVersion = 1;

bool is_exported_trace(const sqlite::Database& database);
std::int64_t import_exported_tables(const Source& source, tree::TraceBuilder& builder);

}  // namespace prof::import
