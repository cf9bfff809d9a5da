#include "collector/sql/virtual_tables.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collector/sql/planner.hpp"
#include "collector/sql/views.hpp"

namespace prof::sql {
namespace {

void set_result(sqlite3_context* context, const Query::Value& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    sqlite3_result_int64(context, *integer);
  } else if (const auto* text = std::get_if<std::string_view>(&value)) {
    sqlite3_result_text64(context, text->empty() ? "" : text->data(), text->size(),
                          SQLITE_TRANSIENT, SQLITE_UTF8);
  } else if (const auto* real = std::get_if<double>(&value)) {
    sqlite3_result_double(context, *real);
  } else if (const auto* blob = std::get_if<std::span<const std::byte>>(&value)) {
    sqlite3_result_blob64(context, blob->data(), blob->size(), SQLITE_TRANSIENT);
  }
}

}  // namespace

// The callbacks of https://www.sqlite.org/vtab.html. With no xUpdate, nothing can be written.
struct VirtualTables::Module {
  struct Instance : sqlite3_vtab {
    VirtualTables* owner;
    const Table* table;
  };
  struct Scan : sqlite3_vtab_cursor {
    std::unique_ptr<Cursor> cursor;
    bool at_end = true;
  };

  static Instance& instance(sqlite3_vtab* base) { return *static_cast<Instance*>(base); }
  static Scan& scan(sqlite3_vtab_cursor* base) { return *static_cast<Scan*>(base); }

  template <class Action>
  static int guarded(VirtualTables& owner, Action action) noexcept {
    try {
      return action();
    } catch (...) {
      owner.failure_ = std::current_exception();
      return SQLITE_ERROR;
    }
  }

  static int connect(sqlite3* database, void* context, int /*count*/, const char* const* arguments,
                     sqlite3_vtab** result, char** /*error*/) {
    auto& owner = *static_cast<VirtualTables*>(context);
    return guarded(owner, [&] {
      const auto table = std::ranges::find(owner.tables_, arguments[2], &Table::name);
      if (table == owner.tables_.end()) return SQLITE_ERROR;
      const int status =
          sqlite3_declare_vtab(database, ("CREATE TABLE x" + column_list(*table)).c_str());
      if (status == SQLITE_OK) *result = new Instance{{}, &owner, &*table};
      return status;
    });
  }

  static int disconnect(sqlite3_vtab* base) {
    delete &instance(base);
    return SQLITE_OK;
  }

  static int best_index(sqlite3_vtab* base, sqlite3_index_info* info) {
    VirtualTables& owner = *instance(base).owner;
    return guarded(owner, [&] {
      return choose_plan(*instance(base).table, owner.names_compare_exactly_, *info);
    });
  }

  static int open(sqlite3_vtab* base, sqlite3_vtab_cursor** result) {
    return guarded(*instance(base).owner, [&] {
      *result = new Scan{{}, instance(base).table->open()};
      return SQLITE_OK;
    });
  }

  static int close(sqlite3_vtab_cursor* base) {
    delete &scan(base);
    return SQLITE_OK;
  }

  static int filter(sqlite3_vtab_cursor* base, int /*number*/, const char* plan, int count,
                    sqlite3_value** values) {
    return guarded(*instance(base->pVtab).owner, [&] {
      scan(base).at_end = true;
      const std::optional<Filter> wanted =
          filter_for(plan, {values, static_cast<std::size_t>(count)});
      if (!wanted) return SQLITE_OK;
      scan(base).cursor->start(*wanted);
      return next(base);
    });
  }

  static int next(sqlite3_vtab_cursor* base) {
    VirtualTables& owner = *instance(base->pVtab).owner;
    return guarded(owner, [&] {
      scan(base).at_end = !scan(base).cursor->next();
      owner.meter_.add();
      return SQLITE_OK;
    });
  }

  static int at_end(sqlite3_vtab_cursor* base) { return scan(base).at_end ? 1 : 0; }

  static int column(sqlite3_vtab_cursor* base, sqlite3_context* context, int index) {
    return guarded(*instance(base->pVtab).owner, [&] {
      set_result(context, scan(base).cursor->value(static_cast<std::size_t>(index)));
      return SQLITE_OK;
    });
  }

  static int row_id(sqlite3_vtab_cursor* base, sqlite3_int64* id) {
    *id = scan(base).cursor->row_id();
    return SQLITE_OK;
  }

  static sqlite3_module callbacks() {
    sqlite3_module module{};
    module.xCreate = module.xConnect = connect;
    module.xDestroy = module.xDisconnect = disconnect;
    module.xBestIndex = best_index;
    module.xOpen = open;
    module.xClose = close;
    module.xFilter = filter;
    module.xNext = next;
    module.xEof = at_end;
    module.xColumn = column;
    module.xRowid = row_id;
    return module;
  }
};

void VirtualTables::install(const sqlite::Database& database, std::string_view schema) {
  static const sqlite3_module kModule = Module::callbacks();
  database.check(sqlite3_create_module(database.handle(), "prof_trace", &kModule, this));
  for (const Table& table : tables_) {
    database.script(fmt::format("CREATE VIRTUAL TABLE {}.{} USING prof_trace", schema, table.name));
  }
  for (const View& view : kViews)
    database.script(fmt::format("CREATE VIEW {}.{} AS {}", schema, view.name, view.select));
}

bool VirtualTables::report_progress() noexcept try {
  meter_.report();
  return true;
} catch (...) {
  failure_ = std::current_exception();
  return false;
}

void VirtualTables::rethrow_failure() {
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace prof::sql
