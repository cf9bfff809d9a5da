// SQL over a trace. docs/sql.md lists the tables. Link prof::collector.
#pragma once

#include <prof/trace.hpp>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace prof {

// One statement that only reads. Rows are computed as they are asked for.
class Query {
 public:
  // NULL, an integer, a real, text or a blob. Valid until next().
  using Value = std::variant<std::monostate, std::int64_t, double, std::string_view,
                             std::span<const std::byte>>;

  static constexpr std::size_t kMaxSqlBytes = 16 << 20;

  // `progress` gets the number of events read so far, and a total of 0.
  Query(const Trace& trace, std::string_view sql, Progress progress = {});
  Query(Query&&) noexcept;
  Query& operator=(Query&&) noexcept;
  ~Query();

  [[nodiscard]] std::vector<std::string> columns() const;
  // The same, with ":2" and so on after a name that a join repeats.
  [[nodiscard]] std::vector<std::string> distinct_columns() const;
  // As in "INTEGER", for a table's column. Empty for an expression.
  [[nodiscard]] std::string_view declared_type(std::size_t column) const;
  bool next();
  [[nodiscard]] Value value(std::size_t column) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace prof
