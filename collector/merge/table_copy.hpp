#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "collector/base/sqlite.hpp"
#include "collector/trace/view.hpp"

namespace prof::merge {

// What becomes of a column that is not NULL: one of the two. A column with no rule stays as it is.
struct Rule {
  std::string_view column;
  std::function<std::int64_t(std::int64_t)> number;
  std::function<std::string(std::string_view)> bytes{};
};

// Adds the table's rows to the one of its name in `to`. A large one is read, and its rules are
// applied, on another thread. `meter` counts bytes.
void copy_table(const sqlite::Database& from, const sqlite::Database& to, std::string_view table,
                std::span<const Rule> rules, trace::ProgressMeter& meter);

}  // namespace prof::merge
