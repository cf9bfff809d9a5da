// Users' text, and quantities, as the viewer shows them.
#pragma once

#include <prof/model.hpp>

#include <QString>

#include <cstdint>
#include <string>
#include <string_view>

namespace prof::viewer {

constexpr std::int64_t kSecond = 1'000'000'000;

// On one line, with control characters spelled out, and cut after `most` bytes.
QString shown(std::string_view text, std::size_t most = 2000);
// The same, with its line breaks.
QString shown_lines(std::string_view text, std::size_t most = 8000);
// For the places where Qt would take text for HTML, such as tooltips.
QString as_html(const QString& text);

// With what tells it from others first, since a narrow span shows only that. A kernel's loses its
// return type and namespaces, and a Python frame's begins with its function.
std::string label_of(std::string_view name, Kind kind);

// To the nanosecond: "1.250003 ms", "2 min 3.5 s".
std::string exact_time(std::int64_t ns);
// "1.2 s to 1.5 s (300 ms)", with as many digits as tell the ends apart.
std::string describe_range(TimeRange range);
// In bytes or percent where the counter's name says so.
std::string counter_value(std::string_view name, double value);

}  // namespace prof::viewer
