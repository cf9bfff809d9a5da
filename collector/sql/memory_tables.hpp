#pragma once

#include <vector>

#include "collector/sql/table.hpp"

namespace prof::sql {

// They refer to `trace`.
std::vector<Table> memory_tables_of(const Trace& trace);

}  // namespace prof::sql
