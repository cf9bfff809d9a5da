// An export's values. Each function refuses a row whose value a trace cannot hold.
#pragma once

#include <prof/model.hpp>

#include "collector/base/text.hpp"
#include "collector/import/tables.hpp"

namespace prof::import {

std::int64_t time_in(TableRows& row, const char* column);
// The value, up to `last`, that to_string() gives the column's text for.
template <class Enum>
Enum named_in(TableRows& row, const char* column, Enum last) {
  const std::string_view name = row.bytes(column);
  for (unsigned number = 0; number <= static_cast<unsigned>(last); ++number) {
    if (to_string(static_cast<Enum>(number)) == name) return static_cast<Enum>(number);
  }
  row.refuse("has the unknown " + (column + (' ' + json_string(name).substr(0, 40))));
}

Kind kind_in(TableRows& row);
TrackKind track_kind_in(TableRows& row);
// JSON text with its braces, or "{}" for NULL.
std::string_view object_in(TableRows& row, const char* column);

}  // namespace prof::import
