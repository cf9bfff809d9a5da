#include "cli/text_table.hpp"

#include <algorithm>
#include <utility>

#include "collector/base/text.hpp"

namespace prof::cli {
namespace {

constexpr std::size_t kRowsForLayout = 1000;
constexpr std::size_t kGap = 2;
constexpr std::size_t kComfortableText = 28;
constexpr std::size_t kNarrowestText = 8;
// In a file nothing is shortened, but one long name should not widen every row.
constexpr std::size_t kWidestPadding = 64;

}  // namespace

void TextTable::add(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = printable(cell);
  if (!widths_.empty()) return print(cells);
  waiting_.push_back(std::move(cells));
  if (waiting_.size() == kRowsForLayout) finish();
}

void TextTable::finish() {
  if (!widths_.empty()) return;
  std::vector<std::string>& titles = *waiting_.emplace(waiting_.begin());
  for (const Column& column : columns_) titles.push_back(printable(column.title));
  lay_out();
  for (const std::vector<std::string>& cells : std::exchange(waiting_, {})) print(cells);
}

std::size_t TextTable::total_width(std::size_t text_limit) const {
  std::size_t total = 0;
  for (std::size_t column = 0; column < widths_.size(); ++column) {
    if (widths_[column] == 0) continue;
    const bool is_text = columns_[column].style == Style::Text;
    total += (total > 0 ? kGap : 0) + std::min(widths_[column], is_text ? text_limit : SIZE_MAX);
  }
  return total;
}

void TextTable::lay_out() {
  widths_.assign(columns_.size(), 1);
  for (const std::vector<std::string>& cells : waiting_) {
    for (std::size_t column = 0; column < cells.size(); ++column) {
      widths_[column] =
          columns_[column].is_hidden ? 0 : std::max(widths_[column], display_width(cells[column]));
    }
  }
  std::size_t text_limit = kWidestPadding;
  if (const std::optional<std::size_t> available = out_.width()) {
    shortens_ = true;
    while (total_width(kComfortableText) > *available) {
      const auto least = std::ranges::max_element(columns_, {}, &Column::expendable);
      if (least->expendable == 0) break;
      least->expendable = 0;
      widths_[static_cast<std::size_t>(least - columns_.begin())] = 0;
    }
    text_limit = std::max(*available, kNarrowestText);
    while (text_limit > kNarrowestText && total_width(text_limit) > *available) --text_limit;
  }
  for (std::size_t column = 0; column < widths_.size(); ++column) {
    if (columns_[column].style == Style::Text)
      widths_[column] = std::min(widths_[column], text_limit);
  }
}

void TextTable::print(const std::vector<std::string>& cells) {
  std::string line;
  for (std::size_t column = 0; column < cells.size(); ++column) {
    if (widths_[column] == 0) continue;
    const bool is_text = columns_[column].style == Style::Text;
    const std::string cell =
        is_text && shortens_ ? shortened(cells[column], widths_[column]) : cells[column];
    const std::size_t padding = widths_[column] - std::min(widths_[column], display_width(cell));
    line.append(is_text ? 0 : padding, ' ')
        .append(cell)
        .append((is_text ? padding : 0) + kGap, ' ');
  }
  line.erase(line.find_last_not_of(' ') + 1);
  out_ << line << "\n";
}

}  // namespace prof::cli
