#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "cli/json_rows.hpp"
#include "cli/reports.hpp"
#include "cli/text_table.hpp"

namespace prof::cli {

// A view of `prof summary` that is one list. `if_none` is what the text says in place of an empty
// one.
template <class Row, class ToJson, class ToCells>
void report_list(Output& out, std::string_view view, const std::vector<Row>& all, bool json,
                 std::size_t top, std::string_view if_none, std::vector<TextTable::Column> columns,
                 ToJson to_json, ToCells to_cells) {
  const auto rows = std::span(all).first(std::min(top, all.size()));
  if (json) {
    out << fmt::format(R"({{"view":"{}","rows":)", view);
    JsonRows objects(out);
    for (const Row& row : rows) to_json(objects, row).end_row();
    objects.finish();
    out << "}\n";
    return;
  }
  if (all.empty()) {
    out << if_none << "\n";
    return;
  }
  TextTable table(out, std::move(columns));
  for (const Row& row : rows) table.add(to_cells(row));
  table.finish();
  print_remainder(out, top, all.size(), "rows", "--top 0 shows all");
}

}  // namespace prof::cli
