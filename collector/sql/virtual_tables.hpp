#pragma once

#include <exception>
#include <string_view>
#include <vector>

#include "collector/base/sqlite.hpp"
#include "collector/sql/table.hpp"
#include "collector/trace/view.hpp"

namespace prof::sql {

// Presents a trace's tables to SQLite. It must outlive the connections that it is installed in.
class VirtualTables {
 public:
  VirtualTables(Trace trace, trace::ProgressMeter meter)
      : trace_(std::move(trace)), tables_(tables_of(trace_)), meter_(std::move(meter)) {}
  VirtualTables(const VirtualTables&) = delete;
  VirtualTables& operator=(const VirtualTables&) = delete;

  [[nodiscard]] const std::vector<Table>& tables() const { return tables_; }

  // `schema` is "main" or "temp".
  void install(const sqlite::Database& database, std::string_view schema);

  // For a statement with a COLLATE clause. sqlite3_vtab_collation() misses those inside an OR.
  void allow_for_collations() { names_compare_exactly_ = false; }

  // For SQLite's progress handler, so that work that reads no table can be cancelled too. Returns
  // false if it was.
  bool report_progress() noexcept;

  // Exceptions cannot pass through SQLite. This throws the one that made a statement fail, if any.
  void rethrow_failure();

 private:
  struct Module;

  Trace trace_;
  std::vector<Table> tables_;
  trace::ProgressMeter meter_;
  std::exception_ptr failure_;
  bool names_compare_exactly_ = true;
};

}  // namespace prof::sql
