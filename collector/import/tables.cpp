#include "collector/import/tables.hpp"

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "collector/base/text.hpp"

namespace prof::import {

bool has_table(const sqlite::Database& database, std::string_view table) {
  return database
      .query(
          "SELECT 1 FROM sqlite_master WHERE type = 'table' AND rootpage > 0 AND name = ? COLLATE "
          "NOCASE",
          table)
      .next();
}

TableRows::TableRows(const sqlite::Database& database, std::string table, std::string_view clauses,
                     std::string_view extra)
    : database_(database), table_(std::move(table)) {
  if (!has_table(database, table_)) return;
  std::string columns(extra.empty() ? "NULL" : extra);
  for (sqlite::Rows column = database.query("SELECT name FROM pragma_table_info(?)", table_);
       column.next();) {
    columns += fmt::format(R"(, "{}")", absl::StrReplaceAll(column.text(0), {{"\"", "\"\""}}));
  }
  const std::string sql = fmt::format("SELECT {} FROM {} {}", columns, table_, clauses);
  sqlite3_stmt* statement = nullptr;
  database.check(sqlite3_prepare_v2(database.handle(), sql.c_str(), -1, &statement, nullptr));
  statement_.reset(statement);
}

bool TableRows::next() {
  if (!statement_) return false;
  const int status = sqlite3_step(statement_.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) database_.check(status);
  return status == SQLITE_ROW;
}

sqlite3_value* TableRows::value(const char* column) {
  const auto [entry, is_new] = places_.try_emplace(column, -1);
  for (int place = 0; is_new && place < sqlite3_column_count(statement_.get()); ++place) {
    if (absl::EqualsIgnoreCase(sqlite3_column_name(statement_.get(), place), column))
      entry->second = place;
  }
  if (entry->second < 0) return nullptr;
  sqlite3_value* found = sqlite3_column_value(statement_.get(), entry->second);
  return sqlite3_value_type(found) != SQLITE_NULL ? found : nullptr;
}

std::optional<std::int64_t> TableRows::find(const char* column) {
  sqlite3_value* found = value(column);
  if (found == nullptr) return std::nullopt;
  // A table that has been through a spreadsheet or a data frame has its integers as text or reals.
  const int type = sqlite3_value_numeric_type(found);
  if (type != SQLITE_INTEGER && type != SQLITE_FLOAT)
    refuse(fmt::format("has no number as its {}", column));
  return sqlite3_value_int64(found);
}

std::int64_t TableRows::required(const char* column) {
  const std::optional<std::int64_t> found = find(column);
  if (!found) refuse(fmt::format("has no {}", column));
  return *found;
}

std::optional<double> TableRows::real(const char* column) {
  if (!find(column)) return std::nullopt;
  return sqlite3_value_double(value(column));
}

std::string_view TableRows::bytes(const char* column) {
  sqlite3_value* found = value(column);
  if (found == nullptr) return {};
  const auto* data = reinterpret_cast<const char*>(sqlite3_value_text(found));
  return {data, static_cast<std::size_t>(sqlite3_value_bytes(found))};
}

std::string TableRows::text(const char* column) { return to_utf8(bytes(column)); }

void TableRows::refuse(std::string_view what) const {
  throw Error(fmt::format("a row of {} {}", table_, what));
}

}  // namespace prof::import
