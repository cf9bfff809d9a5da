#include <fmt/format.h>
#include <unistd.h>
#include <prof/query.hpp>

#include "cli/commands.hpp"
#include "cli/json_rows.hpp"
#include "cli/reports.hpp"
#include "cli/text_table.hpp"
#include "collector/base/system.hpp"

namespace prof::cli {
namespace {

using Blob = std::span<const std::byte>;

void write_json(Output& out, Query& query) {
  const std::vector<std::string> keys = query.distinct_columns();
  JsonRows rows(out);
  for (; query.next(); rows.end_row()) {
    for (std::size_t column = 0; column < keys.size(); ++column) {
      std::visit(
          [&]<class Value>(const Value& value) {
            if constexpr (std::is_same_v<Value, std::monostate>) {
              rows.add(keys[column], nullptr);
            } else if constexpr (std::is_same_v<Value, Blob>) {
              rows.add(keys[column], to_text(value));
            } else {
              rows.add(keys[column], value);
            }
          },
          query.value(column));
    }
  }
  rows.finish();
  out << "\n";
}

void print_table(Output& out, Query& query) {
  bool has_row = query.next();
  std::vector<TextTable::Column> columns;
  for (std::string& title : query.columns()) {
    const bool is_text =
        has_row && std::holds_alternative<std::string_view>(query.value(columns.size()));
    columns.push_back(
        {std::move(title), is_text ? TextTable::Style::Text : TextTable::Style::Number});
  }
  if (columns.empty()) return;
  TextTable table(out, columns);
  for (; has_row; has_row = query.next()) {
    std::vector<std::string> cells(columns.size());
    for (std::size_t column = 0; column < cells.size(); ++column)
      cells[column] = to_text(query.value(column));
    table.add(std::move(cells));
  }
  table.finish();
}

std::string read_standard_input() {
  const std::optional<std::string> text = read_all(STDIN_FILENO, Query::kMaxSqlBytes + 1);
  if (!text) throw_system_error("cannot read the query from standard input");
  return *text;
}

}  // namespace

void query(const Input& input, const std::string& sql) {
  ProgressLine progress("Reading");
  const Trace trace = input.open();
  for (const std::string& warning : trace.info().warnings) print_message(warning);
  Query query(trace, sql == "-" ? read_standard_input() : sql, progress.callback());
  Output out(STDOUT_FILENO, Output::Content::Data);
  (input.json ? write_json : print_table)(out, query);
  out.flush();
}

}  // namespace prof::cli
