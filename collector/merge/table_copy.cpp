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

// Whole rows, column after column.
struct Batch {
  struct Value {
    int type = SQLITE_NULL;
    std::int64_t number = 0;  // or the size of its bytes
  };

  std::vector<Value> values;
  std::string bytes;
  bool is_last = false;
};

class TableReader {
 public:
  TableReader(const sqlite::Database& database, std::string_view table, std::span<const Rule> rules)
      : statement_(prepare(database, fmt::format("SELECT * FROM {}", table))),
        rows_(database, statement_.get()) {
    for (int column = 0; column < sqlite3_column_count(statement_.get()); ++column) {
      const std::string_view name = sqlite3_column_name(statement_.get(), column);
      const auto rule = std::ranges::find(rules, name, &Rule::column);
      rules_.push_back(rule != rules.end() ? *rule : Rule{});
    }
  }

  [[nodiscard]] int columns() const { return static_cast<int>(rules_.size()); }

  void read(Batch& batch) {
    constexpr std::size_t kFullBytes = 1 << 20;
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

void copy_table(const sqlite::Database& from, const sqlite::Database& to, std::string_view table,
                std::span<const Rule> rules, trace::ProgressMeter& meter) {
  TableReader reader(from, table, rules);
  Batch batch;
  Batch next;
  reader.read(batch);
  if (batch.values.empty()) return;
  std::string places = "?";
  for (int column = 1; column < reader.columns(); ++column) places += ", ?";
  const sqlite::Statement insert =
      prepare(to, fmt::format("INSERT INTO {} VALUES({})", table, places));
  for (;; std::swap(batch, next)) {
    std::future<void> reading;
    if (!batch.is_last) reading = std::async([&] { reader.read(next); });
    write_batch(to, insert.get(), batch);
    meter.add(batch.bytes.size());
    if (batch.is_last) return;
    reading.get();
  }
}

}  // namespace prof::merge
