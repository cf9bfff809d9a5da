#include <fmt/format.h>

#include "collector/export/exporters.hpp"
#include "collector/sql/views.hpp"
#include "collector/sql/virtual_tables.hpp"
#include "collector/trace/lane_cursor.hpp"

namespace prof::exporters {

void write_plain_sqlite(const Trace& trace, const OutputFile& file, const Progress& progress) {
  sql::VirtualTables tables(trace, {progress, trace::expected_events(trace.view())});
  const sqlite::Database database(sqlite::uri_of(file.temporary_path()), SQLITE_OPEN_READWRITE,
                                  "cannot write " + file.path().string());
  database.script(
      "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
      "PRAGMA secure_delete = OFF; BEGIN");
  tables.install(database, "temp");
  try {
    for (const sql::Table& table : tables.tables()) {
      database.script(
          fmt::format("CREATE TABLE main.{0}{1}; INSERT INTO main.{0} SELECT * FROM temp.{0}",
                      table.name, sql::column_list(table, " PRIMARY KEY")));
    }
    for (const sql::View& view : sql::kViews) {
      database.script(fmt::format("CREATE TABLE main.{0} AS SELECT * FROM temp.{0}", view.name));
    }
  } catch (const sqlite::Failure&) {
    tables.rethrow_failure();
    throw;
  }
  database.script("COMMIT");
}

}  // namespace prof::exporters
