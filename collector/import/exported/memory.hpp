#pragma once

#include "collector/import/exported/ids.hpp"

namespace prof::import {

// The allocators and their logs, from which the other memory tables follow, and the samples, which
// share their frames.
void read_exported_memory(const sqlite::Database& database, const ExportedIds& ids,
                          tree::TraceBuilder& builder);

}  // namespace prof::import
