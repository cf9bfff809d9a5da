#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <prof/query.hpp>

#include <set>

#include "collector/sql/views.hpp"
#include "collector/sql/virtual_tables.hpp"

namespace prof {

// The query has a connection of its own, in memory, which knows the trace only by its virtual
// tables. So there is nothing that it could write to.
struct Query::State {
  State(const Trace& trace, Progress progress) : tables(trace, {std::move(progress), 0}) {}

  // Takes the first statement off `sql`. Null if there is none.
  sqlite::Statement prepare(std::string_view& sql) const {
    sqlite3_stmt* raw = nullptr;
    const char* rest = nullptr;
    if (sqlite3_prepare_v2(database.handle(), sql.data(), static_cast<int>(sql.size()), &raw,
                           &rest) != SQLITE_OK) {
      throw_sql_error();
    }
    sql.remove_prefix(static_cast<std::size_t>(rest - sql.data()));
    return sqlite::Statement(raw);
  }

  [[noreturn]] void throw_sql_error() const {
    const std::string_view message = sqlite3_errmsg(database.handle());
    if (message.ends_with("may not be modified") || message.ends_with("it is a view") ||
        message == "not authorized")
      throw_read_only();
    std::vector<std::string_view> names;
    for (const sql::Table& table : tables.tables()) names.push_back(table.name);
    for (const sql::View& view : sql::kViews) names.push_back(view.name);
    throw Error(fmt::format("bad query: {}{}", message,
                            message.starts_with("no such table")
                                ? fmt::format("; the tables are {}", fmt::join(names, ", "))
                                : ""));
  }

  [[noreturn]] static void throw_read_only() {
    throw Error("a query can only read; to change the data, export it to .sqlite");
  }

  sql::VirtualTables tables;
  sqlite::Database database{":memory:", SQLITE_OPEN_READWRITE, "cannot run the query"};
  sqlite::Statement statement;
  bool done = false;
};

Query::Query(const Trace& trace, std::string_view sql, Progress progress)
    : state_(std::make_unique<State>(trace, std::move(progress))) {
  state_->tables.install(state_->database, "main");
  sqlite3_set_authorizer(
      state_->database.handle(),
      [](void*, int action, const char*, const char*, const char*, const char*) {
        return action == SQLITE_ATTACH ? SQLITE_DENY : SQLITE_OK;
      },
      nullptr);
  constexpr int kInstructionsPerCall = 1'000'000;
  sqlite3_progress_handler(
      state_->database.handle(), kInstructionsPerCall,
      [](void* tables) {
        return static_cast<sql::VirtualTables*>(tables)->report_progress() ? 0 : 1;
      },
      &state_->tables);
  if (sql.size() > kMaxSqlBytes) throw Error("bad query: it is longer than 16 MiB");
  if (sql.contains('\0')) throw Error("bad query: it has NUL bytes; save it as UTF-8");
  if (absl::AsciiStrToLower(std::string(sql)).contains("collate"))
    state_->tables.allow_for_collations();
  if (!sql.empty()) state_->statement = state_->prepare(sql);
  if (!state_->statement) throw Error("bad query: it is empty, or all comment");
  if (sqlite3_stmt_readonly(state_->statement.get()) == 0) State::throw_read_only();
  if (!sql.empty() && state_->prepare(sql)) throw Error("bad query: give one statement at a time");
}

Query::Query(Query&&) noexcept = default;
Query& Query::operator=(Query&&) noexcept = default;
Query::~Query() = default;

std::vector<std::string> Query::columns() const {
  std::vector<std::string> names(
      static_cast<std::size_t>(sqlite3_column_count(state_->statement.get())));
  for (std::size_t column = 0; column < names.size(); ++column) {
    names[column] = sqlite3_column_name(state_->statement.get(), static_cast<int>(column));
  }
  return names;
}

std::vector<std::string> Query::distinct_columns() const {
  std::vector<std::string> names = columns();
  std::set<std::string> taken;
  for (std::string& column : names) {
    const std::string name = column;
    for (int count = 2; !taken.insert(column).second; ++count)
      column = fmt::format("{}:{}", name, count);
  }
  return names;
}

std::string_view Query::declared_type(std::size_t column) const {
  const char* type = sqlite3_column_decltype(state_->statement.get(), static_cast<int>(column));
  return type != nullptr ? type : "";
}

bool Query::next() {
  if (state_->done) return false;
  const int status = sqlite3_step(state_->statement.get());
  if (status == SQLITE_ROW) return true;
  state_->done = true;
  if (status == SQLITE_DONE) return false;
  state_->tables.rethrow_failure();
  state_->throw_sql_error();
}

Query::Value Query::value(std::size_t column) const {
  sqlite3_stmt* statement = state_->statement.get();
  const int index = static_cast<int>(column);
  const int type = sqlite3_column_type(statement, index);
  if (type == SQLITE_NULL) return {};
  if (type == SQLITE_INTEGER) return std::int64_t{sqlite3_column_int64(statement, index)};
  if (type == SQLITE_FLOAT) return sqlite3_column_double(statement, index);
  const void* data = sqlite3_column_blob(statement, index);
  const auto size = static_cast<std::size_t>(sqlite3_column_bytes(statement, index));
  if (type == SQLITE_TEXT) return std::string_view(static_cast<const char*>(data), size);
  return std::span(static_cast<const std::byte*>(data), size);
}

}  // namespace prof
