// Users' text as UTF-8 and as JSON.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace prof {

// Returns `bytes` if it is UTF-8, or else a copy in `storage` with U+FFFD for each bad byte.
std::string_view as_utf8(std::string_view bytes, std::string& storage);
std::string to_utf8(std::string_view bytes);

void append_json_string(std::string& out, std::string_view bytes);
std::string json_string(std::string_view bytes);

// JSON has no NaN or infinity, so those become the strings "nan", "inf" and "-inf".
void append_json_number(std::string& out, double value);
void append_json_number(std::string& out, std::int64_t value);
void append_json_number(std::string& out, std::uint64_t value);

// Whether `value` is a whole number that both a double and an int64_t hold exactly.
bool is_whole(double value);

// Safe to print on one line of a terminal: control characters are spelled out.
std::string printable(std::string_view bytes);

// The columns that printable text takes in a terminal.
std::size_t display_width(std::string_view text);
// To `width` columns at most, with "..." in the middle: names often differ only at their ends.
std::string shortened(std::string_view text, std::size_t width);

}  // namespace prof
