#include "collector/base/text.hpp"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <iterator>

namespace prof {
namespace {

constexpr std::string_view kReplacement = "\xef\xbf\xbd";

// Calls visit(code point, its bytes), with U+FFFD for each byte that is not UTF-8.
template <class Visit>
void for_each_character(std::string_view bytes, Visit visit) {
  while (!bytes.empty()) {
    utf8proc_int32_t point = 0;
    const utf8proc_ssize_t size =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(bytes.data()),
                         static_cast<utf8proc_ssize_t>(bytes.size()), &point);
    if (size > 0) {
      visit(point, bytes.substr(0, static_cast<std::size_t>(size)));
    } else {
      visit(0xfffd, kReplacement);
    }
    bytes.remove_prefix(static_cast<std::size_t>(std::max<utf8proc_ssize_t>(size, 1)));
  }
}

// Looks at every byte with no early exit, which the compiler turns into vector code.
template <class Predicate>
bool has_byte(std::string_view bytes, Predicate predicate) {
  unsigned char found = 0;
  for (const char byte : bytes)
    found |= static_cast<unsigned char>(predicate(static_cast<unsigned char>(byte)));
  return found != 0;
}

bool is_plain(std::string_view bytes) {
  return !has_byte(bytes, [](unsigned char byte) { return byte < 0x20 || byte > 0x7e; });
}

std::size_t width_of(int point) { return static_cast<std::size_t>(utf8proc_charwidth(point)); }

void append_escape(std::string& out, int point) {
  if (point == '\n') {
    out += "\\n";
  } else if (point == '\t') {
    out += "\\t";
  } else {
    fmt::format_to(std::back_inserter(out), "\\u{:04x}", point);
  }
}

bool is_control(int point) { return point < 0x20 || (point >= 0x7f && point < 0xa0); }

template <class Number>
void append_chars(std::string& out, Number value) {
  std::array<char, 32> digits;
  out.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
}

}  // namespace

std::string_view as_utf8(std::string_view bytes, std::string& storage) {
  if (!has_byte(bytes, [](unsigned char byte) { return byte >= 0x80; })) return bytes;
  storage.clear();
  for_each_character(bytes, [&](int, std::string_view character) { storage += character; });
  return storage;
}

std::string to_utf8(std::string_view bytes) {
  std::string storage;
  return std::string(as_utf8(bytes, storage));
}

void append_json_string(std::string& out, std::string_view bytes) {
  out += '"';
  if (has_byte(bytes,
               [](unsigned char c) { return c < 0x20 || c > 0x7e || c == '"' || c == '\\'; })) {
    for_each_character(bytes, [&](int point, std::string_view character) {
      if (is_control(point)) {
        append_escape(out, point);
        return;
      }
      if (point == '"' || point == '\\') out += '\\';
      out += character;
    });
  } else {
    out += bytes;
  }
  out += '"';
}

std::string json_string(std::string_view bytes) {
  std::string out;
  append_json_string(out, bytes);
  return out;
}

void append_json_number(std::string& out, double value) {
  if (std::isnan(value)) {
    out += "\"nan\"";
  } else if (std::isinf(value)) {
    out += value > 0 ? "\"inf\"" : "\"-inf\"";
  } else if (is_whole(value)) {
    append_chars(out, static_cast<std::int64_t>(value));
  } else {
    append_chars(out, value);
  }
}

void append_json_number(std::string& out, std::int64_t value) { append_chars(out, value); }
void append_json_number(std::string& out, std::uint64_t value) { append_chars(out, value); }

bool is_whole(double value) {
  return std::abs(value) <= 0x1p53 &&
         static_cast<double>(static_cast<std::int64_t>(value)) == value;
}

std::string printable(std::string_view bytes) {
  if (is_plain(bytes)) return std::string(bytes);
  std::string out;
  for_each_character(bytes, [&](int point, std::string_view character) {
    // The second test is for line separators and the marks that reorder a line.
    if (is_control(point) || (point >= 0x2028 && point <= 0x202e) ||
        (point >= 0x2066 && point <= 0x2069)) {
      append_escape(out, point);
    } else {
      out += character;
    }
  });
  return out;
}

std::size_t display_width(std::string_view text) {
  if (is_plain(text)) return text.size();
  std::size_t width = 0;
  for_each_character(text, [&](int point, std::string_view) { width += width_of(point); });
  return width;
}

std::string shortened(std::string_view text, std::size_t width) {
  constexpr std::string_view kEllipsis = "...";
  const std::size_t full_width = display_width(text);
  if (full_width <= width) return std::string(text);
  const std::size_t kept = std::max(width, kEllipsis.size()) - kEllipsis.size();
  const std::size_t tail_from = full_width - kept / 3;
  std::string head;
  std::string tail;
  std::size_t column = 0;
  for_each_character(text, [&](int point, std::string_view character) {
    if (column >= tail_from) tail += character;
    column += width_of(point);
    if (column <= kept - kept / 3) head += character;
  });
  return head.append(kEllipsis).append(tail);
}

}  // namespace prof
