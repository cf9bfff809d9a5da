#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/terminal.hpp"

namespace prof::cli {

// Columns that fit the terminal. Text is shortened, and columns that matter less are left out;
// numbers never change. The layout is fixed after the first thousand rows, and the rest stream.
class TextTable {
 public:
  enum class Style : std::uint8_t { Text, Number };
  struct Column {
    std::string title;
    Style style = Style::Number;
    int expendable = 0;  // the highest goes first; 0 always stays
    bool is_hidden = false;
  };

  TextTable(Output& out, std::vector<Column> columns) : out_(out), columns_(std::move(columns)) {}

  // Cells may hold any bytes.
  void add(std::vector<std::string> cells);
  void finish();

 private:
  void lay_out();
  [[nodiscard]] std::size_t total_width(std::size_t text_limit) const;
  void print(const std::vector<std::string>& cells);

  Output& out_;
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> waiting_;
  std::vector<std::size_t> widths_;  // 0 for a column that is left out
  bool shortens_ = false;
};

using Style = TextTable::Style;

}  // namespace prof::cli
