// Turns the conditions of a query into a Filter.
#pragma once

#include <sqlite3.h>

#include <optional>
#include <span>
#include <string_view>

#include "collector/sql/table.hpp"

namespace prof::sql {

// Picks the conditions that an index can answer. Returns a SQLite status.
int choose_plan(const Table& table, bool names_compare_exactly, sqlite3_index_info& info);

// `plan` and `values` are what SQLite hands back for that choice. Empty if no row can match.
std::optional<Filter> filter_for(std::string_view plan, std::span<sqlite3_value*> values);

}  // namespace prof::sql
