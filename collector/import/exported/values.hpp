// An export's values. Each function refuses a row whose value a trace cannot hold.
#pragma once

#include <prof/model.hpp>

#include "collector/import/tables.hpp"

namespace prof::import {

std::int64_t time_in(TableRows& row, const char* column);
Kind kind_in(TableRows& row);
TrackKind track_kind_in(TableRows& row);
// JSON text with its braces, or "{}" for NULL.
std::string_view object_in(TableRows& row, const char* column);

}  // namespace prof::import
