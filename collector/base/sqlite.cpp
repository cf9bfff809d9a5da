#include "collector/base/sqlite.hpp"

#include <fmt/format.h>

#include <atomic>

#include "collector/base/system.hpp"

namespace prof::sqlite {
namespace {

std::atomic<bool> is_refused;

// SQLite takes a null pointer for NULL, even with a size of 0.
const char* data_of(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

std::string describe(sqlite3* handle, int status) {
  const int primary = status & 0xff;
  if (primary == SQLITE_FULL || status == SQLITE_IOERR_SHMSIZE) return "the disk is full";
  if (primary == SQLITE_CORRUPT || primary == SQLITE_NOTADB) return "the file is corrupt";
  const int error = handle != nullptr ? sqlite3_system_errno(handle) : 0;
  if ((primary == SQLITE_IOERR || primary == SQLITE_CANTOPEN) && error != 0) {
    return describe_errno(error);
  }
  return handle != nullptr ? sqlite3_errmsg(handle) : sqlite3_errstr(status);
}

}  // namespace

std::string uri_of(const std::filesystem::path& path, std::string_view query) {
  std::string uri = "file://";
  for (const char byte : std::filesystem::absolute(path).string()) {
    if (byte == '%' || byte == '?' || byte == '#') {
      uri += fmt::format("%{:02x}", static_cast<int>(byte));
    } else {
      uri += byte;
    }
  }
  return fmt::format("{}?{}", uri, query);
}

void refuse_in_this_process() { is_refused = true; }

bool Rows::next() {
  const int status = sqlite3_step(statement_);
  if (status != SQLITE_ROW && status != SQLITE_DONE) database_.check(status);
  return status == SQLITE_ROW;
}

std::string_view Rows::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

Database::Database(const std::string& uri, int flags, std::string context, const char* vfs)
    : context_(std::move(context)) {
  if (is_refused) {
    throw Error(context_ +
                ": this process was forked while a Profiler was active, so it cannot use traces; "
                "use prof run, or fork before start()");
  }
  sqlite3* handle = nullptr;
  const int status =
      sqlite3_open_v2(uri.c_str(), &handle, flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, vfs);
  handle_.reset(handle);
  check(status);
  sqlite3_extended_result_codes(handle, 1);
}

void Database::check(int status) const {
  if (status == SQLITE_OK) return;
  throw Failure(fmt::format("{}: {}", context_, describe(handle(), status)), status & 0xff);
}

void Database::script(const std::string& sql) const {
  check(sqlite3_exec(handle(), sql.c_str(), nullptr, nullptr, nullptr));
}

sqlite3_stmt* Database::prepared(const char* sql) const {
  Statement& statement = statements_[sql];
  if (!statement) {
    sqlite3_stmt* raw = nullptr;
    check(sqlite3_prepare_v3(handle(), sql, -1, SQLITE_PREPARE_PERSISTENT, &raw, nullptr));
    statement.reset(raw);
  }
  return statement.get();
}

int Database::bind(sqlite3_stmt* statement, int index, std::string_view text) {
  return sqlite3_bind_text64(statement, index, data_of(text), text.size(), SQLITE_STATIC,
                             SQLITE_UTF8);
}

int Database::bind(sqlite3_stmt* statement, int index, Blob blob) {
  return sqlite3_bind_blob64(statement, index, data_of(blob.bytes), blob.bytes.size(),
                             SQLITE_STATIC);
}

Database open_scratch(std::string context, std::string_view table) {
  Database database("", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, std::move(context));
  database.script(
      fmt::format("PRAGMA journal_mode = OFF; PRAGMA secure_delete = OFF; PRAGMA cache_size = "
                  "-8192; BEGIN; CREATE TABLE {}",
                  table));
  return database;
}

}  // namespace prof::sqlite
