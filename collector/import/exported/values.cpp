#include "collector/import/exported/values.hpp"

#include <fmt/format.h>

#include "collector/base/json_report.hpp"
#include "collector/base/text.hpp"
#include "collector/store/format.hpp"

namespace prof::import {
namespace {

constexpr std::size_t kMaxObjectBytes = 16 << 20;

}  // namespace

std::int64_t time_in(TableRows& row, const char* column) {
  const std::int64_t time = row.required(column);
  if (time < 0 || time >= store::kMaxTimeNs)
    row.refuse(fmt::format("has an impossible {}", column));
  return time;
}

Kind kind_in(TableRows& row) { return named_in(row, "kind", Kind::Job); }

TrackKind track_kind_in(TableRows& row) { return named_in(row, "kind", TrackKind::Async); }

std::string_view object_in(TableRows& row, const char* column) {
  const std::string_view text = row.bytes(column);
  if (text.empty() || text == "{}") return "{}";
  if (text.size() > kMaxObjectBytes) row.refuse(fmt::format("has over 16 MiB of {}", column));
  if (text.front() != '{' || text.back() != '}' || !Json::accept(text))
    row.refuse(fmt::format("has no JSON object as its {}", column));
  return text;
}

}  // namespace prof::import
