// A thin layer over SQLite that turns its failures into Error.
#pragma once

#include <sqlite3.h>
#include <prof/error.hpp>

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace prof::sqlite {

class Failure : public Error {
 public:
  Failure(const std::string& message, int code) : Error(message), code_(code) {}
  [[nodiscard]] int code() const { return code_; }

 private:
  int code_;
};

struct Blob {
  std::string_view bytes;
};

// A zero id, which is stored as NULL.
template <class Id>
std::optional<Id> null_if_none(Id id) {
  return id == Id{} ? std::nullopt : std::optional(id);
}

// The URI of a file, with `query` such as "immutable=1".
std::string uri_of(const std::filesystem::path& path, std::string_view query = {});

// From now on, opening a database throws. For a forked child in which SQLite's locks may be held.
void refuse_in_this_process();

class Database;

// One run of a prepared statement. Bound text must outlive it.
class Rows {
 public:
  Rows(const Database& database, sqlite3_stmt* statement)
      : database_(database), statement_(statement) {}
  ~Rows() { sqlite3_reset(statement_); }
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;

  bool next();

  [[nodiscard]] std::int64_t integer(int column) const {
    return sqlite3_column_int64(statement_, column);
  }
  template <class Value>
  [[nodiscard]] Value as(int column) const {
    return static_cast<Value>(integer(column));
  }
  [[nodiscard]] std::optional<std::int64_t> optional_integer(int column) const {
    if (sqlite3_column_type(statement_, column) == SQLITE_NULL) return std::nullopt;
    return integer(column);
  }
  // Of text or a blob; valid until next().
  [[nodiscard]] std::string_view bytes(int column) const;
  [[nodiscard]] std::string text(int column) const { return std::string(bytes(column)); }

 private:
  const Database& database_;
  sqlite3_stmt* statement_;
};

struct Finalize {
  void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
};
using Statement = std::unique_ptr<sqlite3_stmt, Finalize>;

class Database {
 public:
  // `context` starts each error message, as in "cannot write run.profdb".
  Database(const std::string& uri, int flags, std::string context, const char* vfs = nullptr);

  [[nodiscard]] sqlite3* handle() const { return handle_.get(); }
  void check(int status) const;
  void script(const std::string& sql) const;

  // `sql` must be a literal: its prepared form is kept under its address, for one use at a time.
  template <class... Values>
  [[nodiscard]] Rows query(const char* sql, const Values&... values) const {
    sqlite3_stmt* statement = prepared(sql);
    [[maybe_unused]] int index = 0;
    (check(bind(statement, ++index, values)), ...);
    return {*this, statement};
  }

  template <class... Values>
  void run(const char* sql, const Values&... values) const {
    query(sql, values...).next();
  }

 private:
  struct Close {
    void operator()(sqlite3* handle) const { sqlite3_close_v2(handle); }
  };

  sqlite3_stmt* prepared(const char* sql) const;

  static int bind(sqlite3_stmt* statement, int index, std::string_view text);
  static int bind(sqlite3_stmt* statement, int index, Blob blob);
  template <class Value>
    requires std::is_integral_v<Value> || std::is_enum_v<Value>
  static int bind(sqlite3_stmt* statement, int index, Value value) {
    return sqlite3_bind_int64(statement, index, static_cast<std::int64_t>(value));
  }
  template <class Value>
  static int bind(sqlite3_stmt* statement, int index, const std::optional<Value>& value) {
    return value ? bind(statement, index, *value) : sqlite3_bind_null(statement, index);
  }

  std::string context_;
  std::unique_ptr<sqlite3, Close> handle_;
  mutable std::map<const char*, Statement> statements_;
};

// A database with one table, in a temporary file that has no name.
Database open_scratch(std::string context, std::string_view table);

// Makes several reads see one commit.
class ReadTransaction {
 public:
  explicit ReadTransaction(const Database& database) : database_(database) {
    database_.run("SAVEPOINT reading");
  }
  ~ReadTransaction() {
    sqlite3_exec(database_.handle(), "RELEASE reading", nullptr, nullptr, nullptr);
  }
  ReadTransaction(const ReadTransaction&) = delete;
  ReadTransaction& operator=(const ReadTransaction&) = delete;

 private:
  const Database& database_;
};

}  // namespace prof::sqlite
