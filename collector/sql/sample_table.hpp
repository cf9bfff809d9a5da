#pragma once

#include "collector/sql/table.hpp"

namespace prof::sql {

// It refers to `trace`.
Table sample_table(const Trace& trace);

}  // namespace prof::sql
