// What has to be done to JSON as text, around the parser.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace prof::import::chrome {

constexpr int kMaxDepth = 200;
constexpr std::string_view kJsonSpace = " \t\r\n";

// Finds where a value ends, a piece at a time. It checks only that brackets add up.
class ValueScanner {
 public:
  // Returns how many of `bytes` are part of the value. It stops early past kMaxDepth.
  std::size_t feed(std::string_view bytes);
  [[nodiscard]] bool is_done() const { return is_done_; }
  [[nodiscard]] bool is_too_deep() const { return depth_ > kMaxDepth; }

 private:
  std::size_t skip_string(std::string_view bytes, std::size_t index);

  int depth_ = 0;
  bool has_begun_ = false;
  bool is_in_string_ = false;
  bool is_escaped_ = false;
  bool is_done_ = false;
};

// Appends `json` with its strings mended: raw control characters and stray backslashes are
// escaped, and bad UTF-8 and half surrogates become U+FFFD.
void append_repaired(std::string& out, std::string_view json);

// A decimal number of microseconds, exactly, rounded half to even. Empty if it is none, or is
// beyond 2^62 nanoseconds.
std::optional<std::int64_t> microseconds_to_ns(std::string_view number);

}  // namespace prof::import::chrome
