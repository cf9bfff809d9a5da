// One event of the trace-event format, as its file has it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace prof::import::chrome {

struct Arg {
  std::string_view key;    // as written, without its quotes
  std::string_view value;  // JSON, without spaces

  // The value, which may also be written as a string.
  [[nodiscard]] std::optional<std::int64_t> integer() const;
  [[nodiscard]] std::optional<double> number() const;
  // Of a string, without quotes and escapes. Of anything else, its JSON.
  [[nodiscard]] std::string text() const;
};

// Its text is valid until the next batch is read.
struct Event {
  char phase = 0;
  bool is_id_global = false;
  std::string_view name;
  std::string_view category;
  // Each of these can be a number or a string.
  std::string_view pid;
  std::string_view tid;
  std::string_view id;
  std::string_view id_scope;
  std::optional<std::int64_t> time;  // nanoseconds
  std::optional<std::int64_t> duration;
  std::span<const Arg> args;

  // The last with this key, or null.
  [[nodiscard]] const Arg* find(std::string_view key) const;
  [[nodiscard]] std::optional<std::int64_t> integer(std::string_view key) const {
    const Arg* arg = find(key);
    return arg != nullptr ? arg->integer() : std::nullopt;
  }
  [[nodiscard]] std::string text(std::string_view key) const {
    const Arg* arg = find(key);
    return arg != nullptr ? arg->text() : std::string();
  }
};

// All of `text`. One from 2^63 up wraps, as an address should.
std::optional<std::int64_t> parse_integer(std::string_view text);

// Adds `"key":value`, after a comma unless it is the first.
inline void append_arg(std::string& members, const Arg& arg) {
  const std::size_t comma = members.empty() ? 0 : 1;
  const std::size_t start = members.size();
  members.resize(start + comma + arg.key.size() + arg.value.size() + 3, '"');
  char* const at = members.data() + start + comma;
  if (comma != 0) at[-1] = ',';
  at[arg.key.copy(at + 1, arg.key.size()) + 2] = ':';
  arg.value.copy(at + arg.key.size() + 3, arg.value.size());
}

}  // namespace prof::import::chrome
