#pragma once

#include <prof/query.hpp>
#include <prof/trace.hpp>

#include <algorithm>
#include <ostream>
#include <sstream>
#include <string>
#include <vector>

namespace prof::test {

// A Span that owns its text.
struct PlainSpan {
  SpanId id{};
  SpanId parent{};
  TrackId track{};
  std::string name;
  std::int64_t start = 0;
  std::int64_t end = 0;
  std::int64_t self = 0;
  std::uint32_t depth = 0;
  bool finished = true;
  std::string args = "{}";

  static PlainSpan of(const Span& span) {
    return {span.id,       span.parent,
            span.track,    std::string(span.name),
            span.start_ns, span.start_ns + span.duration_ns,
            span.self_ns,  span.depth,
            span.finished, std::string(span.args)};
  }
  bool operator==(const PlainSpan&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const PlainSpan& span) {
    return out << span.name << " " << span.start << ".." << span.end << " self " << span.self
               << " depth " << span.depth << (span.finished ? " " : " unfinished ") << span.args;
  }
};

// In order of id.
inline std::vector<PlainSpan> spans_of(const Trace& trace, const Filter& filter = {}) {
  std::vector<PlainSpan> spans;
  trace.for_each_span(filter, [&](const Span& span) { spans.push_back(PlainSpan::of(span)); });
  std::ranges::sort(spans, {}, &PlainSpan::id);
  return spans;
}

// Each row as "a|b|c", as the sqlite3 shell prints it.
inline std::vector<std::string> rows_of(const Trace& trace, const std::string& sql) {
  std::vector<std::string> rows;
  Query query(trace, sql);
  for (const std::size_t columns = query.columns().size(); query.next();) {
    std::ostringstream row;
    for (std::size_t column = 0; column < columns; ++column) {
      row << (column > 0 ? "|" : "");
      std::visit(
          [&](const auto& value) {
            if constexpr (requires { row << value; }) row << value;
          },
          query.value(column));
    }
    rows.push_back(row.str());
  }
  return rows;
}

}  // namespace prof::test
