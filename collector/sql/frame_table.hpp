#pragma once

#include "collector/sql/table.hpp"

namespace prof::sql {

// The tree of calls that every `stack` column points into.
Table frame_table(const Trace& trace);

}  // namespace prof::sql
