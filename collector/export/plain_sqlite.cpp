#include <fmt/format.h>

#include "collector/export/exporters.hpp"
#include "collector/export/memory_cut.hpp"
#include "collector/import/exported_tables.hpp"
#include "collector/sql/views.hpp"
#include "collector/sql/virtual_tables.hpp"
#include "collector/store/catalog.hpp"
#include "collector/trace/event_scan.hpp"
#include "collector/trace/lane_cursor.hpp"

namespace prof::exporters {
namespace {

// The prof_ tables have what the others lack for the file to load back.

void write_description(const Trace& trace, const sqlite::Database& database) {
  database.script(
      "CREATE TABLE prof_trace(version INTEGER, start_ns INTEGER, end_ns INTEGER);"
      "CREATE TABLE prof_property(key TEXT, value TEXT); CREATE TABLE prof_warning(text TEXT)");
  database.run("INSERT INTO prof_trace VALUES(?, ?, ?)", import::kExportVersion,
               trace.extent().start_ns, trace.extent().end_ns);
  const store::StoreReader& reader = trace.view().reader();
  for (const auto& [key, value] : store::read_properties(reader.database()))
    database.run("INSERT INTO prof_property VALUES(?, ?)", key, value);
  std::vector<std::string> warnings = store::read_warnings(reader.database());
  if (!reader.state().complete) warnings.emplace_back(kNotClosedWarning);
  for (const std::string& warning : warnings)
    database.run("INSERT INTO prof_warning VALUES(?)", warning);
}

void write_memory_logs(const Trace& trace, const sqlite::Database& database) {
  using sqlite::null_if_none;
  database.script(
      "CREATE TABLE prof_allocator(id INTEGER, offloaded_bytes INTEGER, warm_up_end_ns INTEGER,"
      " anomalies INTEGER);"
      "CREATE TABLE prof_site(id INTEGER, parent INTEGER, name TEXT, kind TEXT, stack INTEGER);"
      "CREATE TABLE prof_memory(allocator INTEGER, op INTEGER, time_ns INTEGER, address INTEGER,"
      " bytes INTEGER, padding INTEGER, stream INTEGER, flags INTEGER, label TEXT, track INTEGER,"
      " span INTEGER, site INTEGER, incident TEXT, args TEXT)");
  store::StoreReader& reader = trace.view().reader();
  trace::Presenter presenter(reader);
  std::int64_t sites = 0;
  // Without its tag, which the builder adds again.
  store::SiteTranslator<std::int64_t> site_of(
      reader, [&](std::int64_t parent, const store::SiteNode& node) {
        if (node.is_tag) return parent;
        const store::Name name = presenter.name(node.name);
        database.run("INSERT INTO prof_site VALUES(?, ?, ?, ?, ?)", ++sites, null_if_none(parent),
                     name.text, to_string(name.kind), null_if_none(node.stack));
        return sites;
      });
  for (const AllocatorInfo& allocator : trace.allocators()) {
    database.run("INSERT INTO prof_allocator VALUES(?, ?, ?, ?)", allocator.id,
                 allocator.offloaded_bytes, allocator.warm_up_end_ns, allocator.anomalies);
    const auto write = [&](const store::MemoryRow& row, std::string_view incident,
                           std::string_view args) {
      const std::string label = store::read_label(reader, row.label);
      database.run("INSERT INTO prof_memory VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                   allocator.id, row.op, row.time, row.address, row.bytes, row.padding, row.stream,
                   row.flags, null_if_none<std::string_view>(label), null_if_none(row.origin.track),
                   null_if_none(row.origin.span), null_if_none(site_of(row.origin.site)),
                   null_if_none(incident), null_if_none(args));
    };
    walk_memory_log(
        trace.view(), allocator.id, [&](const store::MemoryRow& row) { write(row, {}, {}); },
        [&](const store::StoredIncident& one) { write(one.about, one.kind, one.args); });
  }
}

}  // namespace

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
  write_description(trace, database);
  write_memory_logs(trace, database);
  database.script("COMMIT");
}

}  // namespace prof::exporters
