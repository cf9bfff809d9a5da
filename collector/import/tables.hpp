// Reads the tables of a SQLite file that another program, or another version, wrote.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "collector/base/sqlite.hpp"

namespace prof::import {

// A table that is absent has no rows, and a column that is absent is NULL. Views, virtual tables
// and generated columns count as absent, since they would run the file's own SQL.
class TableRows {
 public:
  // `clauses` follow the table's name, as in "ORDER BY id". `extra` is one more result column.
  TableRows(const sqlite::Database& database, std::string table, std::string_view clauses = {},
            std::string_view extra = {});

  bool next();

  // A column's name must be a literal: its place is kept under its address. Text where a number
  // belongs is an error.
  std::optional<std::int64_t> find(const char* column);
  std::int64_t required(const char* column);
  template <class Value = std::int64_t>
  Value number(const char* column) {
    return static_cast<Value>(find(column).value_or(0));
  }
  std::optional<double> real(const char* column);
  // Valid until next().
  std::string_view bytes(const char* column);
  std::string text(const char* column);

  [[nodiscard]] const std::string& table() const { return table_; }
  // `what` goes on from "a row of TABLE".
  [[noreturn]] void refuse(std::string_view what) const;

 private:
  // Null for NULL.
  sqlite3_value* value(const char* column);

  const sqlite::Database& database_;
  std::string table_;
  sqlite::Statement statement_;
  absl::flat_hash_map<const char*, int> places_;
};

bool has_table(const sqlite::Database& database, std::string_view table);

}  // namespace prof::import
