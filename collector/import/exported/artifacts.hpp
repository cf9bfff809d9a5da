#pragma once

#include "collector/import/exported/ids.hpp"

namespace prof::import {

void read_exported_artifacts(const sqlite::Database& database, ExportedIds& ids,
                             tree::TraceBuilder& builder);

}  // namespace prof::import
