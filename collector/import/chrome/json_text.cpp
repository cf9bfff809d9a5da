#include "collector/import/chrome/json_text.hpp"

#include <algorithm>
#include <charconv>

#include "collector/base/text.hpp"

namespace prof::import::chrome {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// Of "\uXXXX" at the start of `text`.
std::optional<unsigned> code_unit(std::string_view text) {
  unsigned unit = 0;
  if (text.size() < 6 || !text.starts_with("\\u") ||
      std::from_chars(&text[2], text.data() + 6, unit, 16).ptr != text.data() + 6) {
    return std::nullopt;
  }
  return unit;
}

// `text` starts with a backslash. Returns how much of it was taken.
std::size_t append_escape(std::string& out, std::string_view text) {
  std::size_t size = 2;
  if (const std::optional<unsigned> unit = code_unit(text)) {
    const bool is_pair = *unit >> 10 == 0x36 && code_unit(text.substr(6)).value_or(0) >> 10 == 0x37;
    size = is_pair ? 12 : 6;
    if (!is_pair && *unit >> 11 == 0x1b) {
      out += "\\ufffd";
      return size;
    }
  } else if (text.size() < 2 || !std::string_view(R"("\/bfnrt)").contains(text[1])) {
    out += "\\\\";
    return 1;
  }
  out += text.substr(0, size);
  return size;
}

// The digits of a number, and the power of ten that they are to be multiplied by.
struct Decimal {
  std::string_view whole;
  std::string_view fraction;
  int exponent = 0;

  static std::optional<Decimal> of(std::string_view text) {
    const auto take_digits = [&] {
      const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
      text.remove_prefix(digits.size());
      return digits;
    };
    const auto take = [&](char letter) {
      return text.starts_with(letter) && (text.remove_prefix(1), true);
    };
    Decimal decimal{.whole = take_digits()};
    if (take('.')) decimal.fraction = take_digits();
    if (take('e') || take('E')) {
      const bool is_negative = !take('+') && take('-');
      const std::string_view digits = take_digits();
      if (digits.empty() || digits.size() > 4) return std::nullopt;
      std::from_chars(digits.begin(), digits.end(), decimal.exponent);
      decimal.exponent *= is_negative ? -1 : 1;
    }
    return text.empty() && !decimal.whole.empty() ? std::optional(decimal) : std::nullopt;
  }

  [[nodiscard]] std::int64_t count() const { return std::ssize(whole) + std::ssize(fraction); }
  [[nodiscard]] int digit(std::int64_t index) const {
    if (index < 0 || index >= count()) return 0;
    const auto at = static_cast<std::size_t>(index);
    return (at < whole.size() ? whole[at] : fraction[at - whole.size()]) - '0';
  }
};

}  // namespace

std::size_t ValueScanner::skip_string(std::string_view bytes, std::size_t index) {
  for (; index < bytes.size() && is_in_string_; ++index) {
    is_in_string_ = is_escaped_ || bytes[index] != '"';
    is_escaped_ = !is_escaped_ && bytes[index] == '\\';
  }
  is_done_ = !is_in_string_ && depth_ == 0;
  return index;
}

std::size_t ValueScanner::feed(std::string_view bytes) {
  std::size_t index = 0;
  while (index < bytes.size() && !is_done_ && !is_too_deep()) {
    if (is_in_string_) {
      index = skip_string(bytes, index);
      continue;
    }
    const char letter = bytes[index];
    const bool closes = letter == '}' || letter == ']';
    // A number or a word ends at what is not part of it.
    if (depth_ == 0 && (closes || letter == ',' || (has_begun_ && letter <= ' '))) {
      is_done_ = true;
      break;
    }
    has_begun_ = true;
    is_in_string_ = letter == '"';
    depth_ += letter == '{' || letter == '[' ? 1 : 0;
    is_done_ = closes && --depth_ == 0;
    ++index;
  }
  return index;
}

void append_repaired(std::string& out, std::string_view json) {
  std::string storage;
  json = as_utf8(json, storage);
  bool is_in_string = false;
  while (!json.empty()) {
    const std::string_view plain(json.begin(),
                                 std::ranges::find_if(json, [&](unsigned char letter) {
                                   is_in_string ^= letter == '"';
                                   return is_in_string && (letter < ' ' || letter == '\\');
                                 }));
    out += plain;
    json.remove_prefix(plain.size());
    if (json.empty()) break;
    if (json[0] == '\\') {
      json.remove_prefix(append_escape(out, json));
    } else {
      out.append("\\u00").append(1, "01"[json[0] >> 4]).append(1, "0123456789abcdef"[json[0] & 15]);
      json.remove_prefix(1);
    }
  }
}

std::optional<std::int64_t> microseconds_to_ns(std::string_view number) {
  constexpr std::int64_t kLimit = std::int64_t{1} << 62;
  const bool is_negative = number.starts_with('-');
  const std::optional<Decimal> decimal = Decimal::of(number.substr(is_negative ? 1 : 0));
  if (!decimal) return std::nullopt;
  const std::int64_t kept = std::ssize(decimal->whole) + decimal->exponent + 3;
  std::int64_t ns = 0;
  for (std::int64_t index = 0; index < kept; ++index) {
    if (ns >= kLimit / 10) return std::nullopt;
    ns = ns * 10 + decimal->digit(index);
  }
  bool is_past_half = decimal->digit(kept) > 5;
  const bool is_half = decimal->digit(kept) == 5;
  for (std::int64_t index = kept + 1; is_half && index < decimal->count(); ++index)
    is_past_half |= decimal->digit(index) != 0;
  ns += is_past_half || (is_half && ns % 2 != 0) ? 1 : 0;
  return is_negative ? -ns : ns;
}

}  // namespace prof::import::chrome
