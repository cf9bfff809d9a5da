#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "collector/base/sqlite.hpp"
#include "collector/trace/view.hpp"

namespace prof::merge {

// What becomes of a column that is not NULL: one of the two. A column with no rule stays as it is.
struct Rule {
  std::string_view column;
  std::function<std::int64_t(std::int64_t)> number;
  std::function<std::string(std::string_view)> bytes{};
};

// Adds tables' rows to those of their names in one database. `meter` counts bytes.
class TableCopier {
 public:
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

  TableCopier(const sqlite::Database& to, trace::ProgressMeter& meter) : to_(to), meter_(meter) {}

  // A large table is read, and its rules are applied, on another thread. `order` is SQL.
  void copy(const sqlite::Database& from, const std::string& table, std::span<const Rule> rules,
            std::string_view order);

 private:
  const sqlite::Database& to_;
  trace::ProgressMeter& meter_;
  std::map<std::string, sqlite::Statement> inserts_;
  Batch batch_;
  Batch next_;
};

}  // namespace prof::merge
