#include "collector/base/arg_members.hpp"

#include <charconv>

namespace prof {

std::size_t find_member(std::string_view members, std::string_view key) {
  if (!members.contains(key)) return std::string_view::npos;
  int depth = 0;
  bool is_in_string = false;
  for (std::size_t at = 0; at < members.size(); ++at) {
    const char letter = members[at];
    if (!is_in_string && depth == 0 && members.substr(at).starts_with(key)) return at;
    if (letter == '\\') ++at;
    if (letter == '"') is_in_string = !is_in_string;
    if (!is_in_string && letter == '{') ++depth;
    if (!is_in_string && letter == '}') --depth;
  }
  return std::string_view::npos;
}

std::string_view after_key(std::string_view members, std::string_view key) {
  const std::size_t at = find_member(members, key);
  return at != std::string_view::npos ? members.substr(at + key.size()) : std::string_view();
}

std::optional<std::int64_t> integer_member(std::string_view members, std::string_view key) {
  const std::string_view text = after_key(members, key);
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && (end == text.end() || *end == ',') ? std::optional(value)
                                                                    : std::nullopt;
}

}  // namespace prof
