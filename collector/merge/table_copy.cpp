#include "collector/merge/table_copy.hpp"

#include <fmt/format.h>

#include <future>

namespace prof::merge {
namespace {

sqlite::Statement prepare(const sqlite::Database& database, const std::string& sql) {
  sqlite3_stmt* statement = nullptr;
  database.check(sqlite3_prepare_v2(database.handle(), sql.c_str(), -1, &statement, nullptr));
  return sqlite::Statement(statement);
}

using Batch = TableCopier::Batch;

class TableReader {
 public:
  TableReader(const sqlite::Database& database, const std::string& sql, std::span<const Rule> rules)
      : statement_(prepare(database, sql)), rows_(database, statement_.get()) {
    for (int column = 0; column < sqlite3_column_count(statement_.get()); ++column) {
      const std::string_view name = sqlite3_column_name(statement_.get(), column);
      const auto rule = std::ranges::find(rules, name, &Rule::column);
      rules_.push_back(rule != rules.end() ? *rule : Rule{});
    }
  }

  [[nodiscard]] int columns() const { return static_cast<int>(rules_.size()); }

  void read(Batch& batch) {
    constexpr std::size_t kFullBytes = 512 << 10;
    batch.values.clear();
    batch.bytes.clear();
    while (batch.bytes.size() + batch.values.size() * sizeof(Batch::Value) < kFullBytes) {
      batch.is_last = !rows_.next();
      if (batch.is_last) return;
      for (int column = 0; const Rule& rule : rules_)
        batch.values.push_back(read_value(column++, rule, batch.bytes));
    }
  }

 private:
  Batch::Value read_value(int column, const Rule& rule, std::string& bytes) const {
    const int type = sqlite3_column_type(statement_.get(), column);
    if (type == SQLITE_NULL) return {};
    if (rule.number) return {SQLITE_INTEGER, rule.number(rows_.integer(column))};
    if (type == SQLITE_INTEGER) return {type, rows_.integer(column)};
    const std::int64_t before = std::ssize(bytes);
    if (rule.bytes) {
      bytes += rule.bytes(rows_.bytes(column));
    } else {
      bytes += rows_.bytes(column);
    }
    return {type, std::ssize(bytes) - before};
  }

  sqlite::Statement statement_;
  sqlite::Rows rows_;
  std::vector<Rule> rules_;
};

// Moves `bytes` past those of the value.
int bind_value(sqlite3_stmt* insert, int index, Batch::Value value, const char*& bytes) {
  if (value.type == SQLITE_NULL) return sqlite3_bind_null(insert, index);
  if (value.type == SQLITE_INTEGER) return sqlite3_bind_int64(insert, index, value.number);
  const char* own = std::exchange(bytes, bytes + value.number);
  const auto size = static_cast<std::uint64_t>(value.number);
  return value.type == SQLITE_BLOB
             ? sqlite3_bind_blob64(insert, index, own, size, SQLITE_STATIC)
             : sqlite3_bind_text64(insert, index, own, size, SQLITE_STATIC, SQLITE_UTF8);
}

void write_batch(const sqlite::Database& database, sqlite3_stmt* insert, const Batch& batch) {
  const int columns = sqlite3_bind_parameter_count(insert);
  const char* bytes = batch.bytes.data();
  for (int index = 0; const Batch::Value value : batch.values) {
    database.check(bind_value(insert, ++index, value, bytes));
    if (index < columns) continue;
    sqlite::Rows(database, insert).next();
    index = 0;
  }
}

}  // namespace

void TableCopier::copy(const sqlite::Database& from, const std::string& table,
                       std::span<const Rule> rules, std::string_view order) {
  TableReader reader(from, fmt::format("SELECT * FROM {} {}", table, order), rules);
  reader.read(batch_);
  sqlite::Statement& insert = inserts_[table];
  if (!insert || sqlite3_bind_parameter_count(insert.get()) != reader.columns()) {
    std::string places = "?";
    for (int column = 1; column < reader.columns(); ++column) places += ", ?";
    insert = prepare(to_, fmt::format("INSERT INTO {} VALUES({})", table, places));
  }
  for (;; std::swap(batch_, next_)) {
    std::future<void> reading;
    if (!batch_.is_last) reading = std::async([&] { reader.read(next_); });
    write_batch(to_, insert.get(), batch_);
    meter_.add(batch_.bytes.size());
    if (batch_.is_last) return;
    reading.get();
  }
}

}  // namespace prof::merge
