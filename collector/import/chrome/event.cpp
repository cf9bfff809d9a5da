#include "collector/import/chrome/event.hpp"

#include <nlohmann/json.hpp>

#include <charconv>
#include <ranges>

namespace prof::import::chrome {
namespace {

std::string_view unquoted(std::string_view json) {
  return json.starts_with('"') ? json.substr(1, json.size() - 2) : json;
}

template <class Number>
std::optional<Number> parse_all(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

}  // namespace

std::optional<std::int64_t> parse_integer(std::string_view text) {
  if (text.starts_with('-')) return parse_all<std::int64_t>(text);
  const std::optional<std::uint64_t> number = parse_all<std::uint64_t>(text);
  return number ? std::optional(static_cast<std::int64_t>(*number)) : std::nullopt;
}

std::optional<std::int64_t> Arg::integer() const { return parse_integer(unquoted(value)); }
std::optional<double> Arg::number() const { return parse_all<double>(unquoted(value)); }

std::string Arg::text() const {
  if (value.starts_with('"') && value.contains('\\')) {
    const nlohmann::json parsed = nlohmann::json::parse(value, nullptr, false);
    if (parsed.is_string()) return parsed;
  }
  return std::string(unquoted(value));
}

const Arg* Event::find(std::string_view key) const {
  for (const Arg& arg : std::views::reverse(args)) {
    if (arg.key == key) return &arg;
  }
  return nullptr;
}

}  // namespace prof::import::chrome
