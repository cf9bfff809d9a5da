// The SQL tables, apart from how SQLite calls them.
#pragma once

#include <prof/query.hpp>
#include <prof/trace.hpp>

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

namespace prof::sql {

// The part of a Filter that a condition on the column can fill in.
enum class Index : char {
  None = '-',
  Id = 'i',
  Parent = 'p',
  Span = 's',  // as Parent, but too slow to drive a join
  Process = 'o',
  Track = 'k',
  Name = 'n',
  Depth = 'd',
  Time = 't'
};

struct Column {
  std::string_view name;
  std::string_view type;
  Index index = Index::None;
};

class Cursor {
 public:
  virtual ~Cursor() = default;

  // It may return more than the filter asks for: SQLite checks each row again.
  virtual void start(const Filter& filter) = 0;
  virtual bool next() = 0;
  virtual Query::Value value(std::size_t column) = 0;
  [[nodiscard]] virtual std::int64_t row_id() const = 0;
};

struct Table {
  std::string_view name;
  std::vector<Column> columns;
  std::int64_t rows;  // roughly, for the planner
  std::function<std::unique_ptr<Cursor>()> open;
};

// They refer to `trace`.
std::vector<Table> tables_of(const Trace& trace);

// "(id INTEGER, name TEXT)". `id_suffix` follows the type of an Index::Id column.
std::string column_list(const Table& table, std::string_view id_suffix = {});

}  // namespace prof::sql
