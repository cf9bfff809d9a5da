#pragma once

#include "collector/sql/table.hpp"

namespace prof::sql {

// `executor`, `kernel_group` and `artifact`.
std::vector<Table> executor_tables_of(const Trace& trace);

}  // namespace prof::sql
