#include "collector/store/trace_file.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "collector/base/system.hpp"
#include "collector/store/format.hpp"

namespace prof::store {
namespace {

namespace fs = std::filesystem;

// The start of every SQLite file; https://www.sqlite.org/fileformat2.html gives the offsets.
class Header {
 public:
  static constexpr std::size_t kBytes = 100;
  static constexpr std::string_view kMagic{"SQLite format 3\0", 16};

  explicit Header(std::string_view bytes) : bytes_(bytes) {}

  [[nodiscard]] bool uses_wal() const { return number_at(19, 1) == 2; }
  [[nodiscard]] std::uint64_t user_version() const { return number_at(60, 4); }
  [[nodiscard]] std::uint64_t application_id() const { return number_at(68, 4); }
  [[nodiscard]] std::uint64_t file_bytes() const {
    const std::uint64_t page_bytes = number_at(16, 2);
    return number_at(28, 4) * (page_bytes == 1 ? 65536 : page_bytes);
  }

 private:
  [[nodiscard]] std::uint64_t number_at(std::size_t offset, std::size_t size) const {
    std::uint64_t number = 0;
    for (const char byte : bytes_.substr(offset, size)) {
      number = number << 8 | static_cast<unsigned char>(byte);
    }
    return number;
  }

  std::string_view bytes_;
};

sqlite::Database connect(const std::string& name, const fs::path& path, std::string_view query) {
  sqlite::Database database(sqlite::uri_of(path, query), SQLITE_OPEN_READONLY,
                            "cannot read " + name);
  // Traces are passed around, so nothing in one gets to run.
  for (const int feature : {SQLITE_DBCONFIG_TRUSTED_SCHEMA, SQLITE_DBCONFIG_ENABLE_VIEW,
                            SQLITE_DBCONFIG_ENABLE_TRIGGER}) {
    sqlite3_db_config(database.handle(), feature, 0, nullptr);
  }
  sqlite3_busy_timeout(database.handle(), 5000);
  database.script("PRAGMA cell_size_check = ON; SELECT count(*) FROM sqlite_master");
  return database;
}

}  // namespace

std::string read_header(const std::string& name, const fs::path& path) {
  if (access(path.c_str(), R_OK) != 0) throw_system_error("cannot open " + name);
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) throw Error(name + " is a folder, not a trace");
  if (fs::is_other(path, ignored)) throw Error(name + " is not a regular file");
  // Closing a descriptor would drop the locks that SQLite holds on the file in this process, as
  // it does under a Profiler. SQLite's own file layer puts that off until it is safe.
  const sqlite::Database probe(sqlite::uri_of(path), SQLITE_OPEN_READONLY, "cannot open " + name);
  sqlite3_file* file = nullptr;
  probe.check(sqlite3_file_control(probe.handle(), "main", SQLITE_FCNTL_FILE_POINTER, &file));
  sqlite3_int64 size = 0;
  probe.check(file->pMethods->xFileSize(file, &size));
  std::string bytes(std::min(Header::kBytes, static_cast<std::size_t>(size)), 0);
  probe.check(file->pMethods->xRead(file, bytes.data(), static_cast<int>(bytes.size()), 0));
  return bytes;
}

bool starts_as_database(std::string_view start) {
  return !start.empty() && Header::kMagic.starts_with(start.substr(0, Header::kMagic.size()));
}

bool starts_as_profdb(std::string_view start) {
  return starts_as_database(start) &&
         (start.size() < Header::kBytes || Header(start).application_id() == kApplicationId);
}

sqlite::Database open_database(const std::string& name, const fs::path& path) {
  const std::string bytes = read_header(name, path);
  if (bytes.size() < Header::kBytes) throw Error(name + " is truncated: its header is cut off");
  const Header header(bytes);
  if (const std::uintmax_t size = fs::file_size(path); size < header.file_bytes()) {
    throw Error(
        fmt::format("{} is truncated: it has {} of its {} bytes", name, size, header.file_bytes()));
  }
  // Without a -wal file nothing is writing it. "Immutable" then takes no locks and makes no side
  // files. The main file is whole by itself, so it also serves where those cannot be opened.
  if (header.uses_wal() && fs::exists(fs::canonical(path).string() + "-wal")) {
    try {
      return connect(name, path, "");
    } catch (const sqlite::Failure& failure) {
      if (failure.code() == SQLITE_BUSY) throw;
    }
  }
  return connect(name, path, "immutable=1");
}

sqlite::Database open_trace_file(const std::string& name, const fs::path& path) {
  const std::string bytes = read_header(name, path);
  if (!starts_as_profdb(bytes)) throw Error(name + " is not a .profdb");
  if (bytes.size() < Header::kBytes) return open_database(name, path);
  const std::uint64_t version = Header(bytes).user_version();
  if (version > kFormatVersion) {
    throw Error(
        fmt::format("{} has format version {}, newer than the version {} that this prof "
                    "reads; upgrade prof to open it",
                    name, version, kFormatVersion));
  }
  if (version == 0) throw Error(name + " is corrupt: it has no format version");
  return open_database(name, path);
}

}  // namespace prof::store
