#include "collector/sql/planner.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "collector/store/format.hpp"

namespace prof::sql {
namespace {

// A plan has two characters for each condition: the Index, and one of these.
constexpr char kEqual = '=';
constexpr char kAtLeast = '>';
constexpr char kAtMost = '<';

std::optional<char> comparison_for(Index index, int operation) {
  if (index == Index::None) return std::nullopt;
  if (operation == SQLITE_INDEX_CONSTRAINT_EQ) return kEqual;
  if (index != Index::Time) return std::nullopt;
  if (operation == SQLITE_INDEX_CONSTRAINT_GT || operation == SQLITE_INDEX_CONSTRAINT_GE)
    return kAtLeast;
  if (operation == SQLITE_INDEX_CONSTRAINT_LT || operation == SQLITE_INDEX_CONSTRAINT_LE)
    return kAtMost;
  return std::nullopt;
}

double rows_left(double rows, Index index, char comparison) {
  if (index == Index::Id) return std::min(rows, 1.0);
  if (index == Index::Parent) return std::min(rows, 4.0);
  if (index == Index::Time) return comparison == kEqual ? std::min(rows, 8.0) : rows / 8;
  return rows / 3;
}

// Rounded down. Empty for text and blobs, which compare as greater than any number.
std::optional<std::int64_t> number_of(sqlite3_value* value) {
  const int type = sqlite3_value_numeric_type(value);
  if (type != SQLITE_INTEGER && type != SQLITE_FLOAT) return std::nullopt;
  const std::int64_t number =
      type == SQLITE_INTEGER
          ? sqlite3_value_int64(value)
          : std::llround(std::floor(std::clamp(sqlite3_value_double(value), -0x1p62, 0x1p62)));
  return std::clamp<std::int64_t>(number, -1, store::kMaxTimeNs);
}

void narrow(Filter& filter, Index index, char comparison, std::int64_t number) {
  switch (index) {
    case Index::Id:
      filter.id = static_cast<SpanId>(number);
      break;
    case Index::Parent:
    case Index::Span:
      filter.parent = static_cast<SpanId>(number);
      break;
    case Index::Process:
      filter.process = static_cast<ProcessId>(number);
      break;
    case Index::Track:
      filter.track = static_cast<TrackId>(number);
      break;
    case Index::Depth:
      filter.depth = static_cast<std::uint32_t>(number);
      break;
    case Index::Time:
      if (comparison != kAtMost) filter.range.start_ns = std::max(filter.range.start_ns, number);
      if (comparison != kAtLeast) filter.range.end_ns = std::min(filter.range.end_ns, number + 1);
      break;
    case Index::Name:
    case Index::None:
      break;
  }
}

}  // namespace

int choose_plan(const Table& table, bool names_compare_exactly, sqlite3_index_info& info) {
  std::string plan;
  double rows = static_cast<double>(table.rows) + 16;
  for (int condition = 0; condition < info.nConstraint; ++condition) {
    const auto& constraint = info.aConstraint[condition];
    if (constraint.usable == 0 || constraint.iColumn < 0) continue;
    const Index index = table.columns[static_cast<std::size_t>(constraint.iColumn)].index;
    const std::optional<char> comparison = comparison_for(index, constraint.op);
    if (!comparison) continue;
    if (index == Index::Name && !names_compare_exactly) continue;
    plan += {static_cast<char>(index), *comparison};
    info.aConstraintUsage[condition].argvIndex = static_cast<int>(plan.size() / 2);
    rows = rows_left(rows, index, *comparison);
  }
  info.estimatedCost = rows + 2;
  info.estimatedRows = std::llround(std::ceil(rows));
  info.idxStr = sqlite3_mprintf("%s", plan.c_str());
  info.needToFreeIdxStr = 1;
  return info.idxStr != nullptr ? SQLITE_OK : SQLITE_NOMEM;
}

std::optional<Filter> filter_for(std::string_view plan, std::span<sqlite3_value*> values) {
  Filter filter;
  for (sqlite3_value* value : values) {
    const auto index = static_cast<Index>(plan[0]);
    const char comparison = plan[1];
    plan.remove_prefix(2);
    if (sqlite3_value_type(value) == SQLITE_NULL) return std::nullopt;
    if (index != Index::Name) {
      if (const std::optional<std::int64_t> number = number_of(value))
        narrow(filter, index, comparison, *number);
    } else if (sqlite3_value_type(value) == SQLITE_TEXT) {
      const auto* text = reinterpret_cast<const char*>(sqlite3_value_text(value));
      filter.name.emplace(text, static_cast<std::size_t>(sqlite3_value_bytes(value)));
    }
  }
  return filter;
}

}  // namespace prof::sql
