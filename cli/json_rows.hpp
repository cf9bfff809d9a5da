#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "cli/terminal.hpp"
#include "collector/base/text.hpp"

namespace prof::cli {

// Streams a JSON array of flat objects, one to a line.
class JsonRows {
 public:
  explicit JsonRows(Output& out) : out_(out) { out_ << "["; }

  template <class Value>
  JsonRows& add(std::string_view key, const Value& value) {
    add_json(key, {});
    if constexpr (std::is_null_pointer_v<Value>) {
      row_ += "null";
    } else if constexpr (std::is_same_v<Value, bool>) {
      row_ += value ? "true" : "false";
    } else if constexpr (std::is_unsigned_v<Value>) {
      append_json_number(row_, static_cast<std::uint64_t>(value));
    } else if constexpr (std::is_integral_v<Value>) {
      append_json_number(row_, static_cast<std::int64_t>(value));
    } else if constexpr (std::is_floating_point_v<Value>) {
      append_json_number(row_, value);
    } else {
      append_json_string(row_, value);
    }
    return *this;
  }

  template <class Value>
  JsonRows& add(std::string_view key, const std::optional<Value>& value) {
    return value ? add(key, *value) : add(key, nullptr);
  }

  JsonRows& add_json(std::string_view key, std::string_view json) {
    row_ += row_.empty() ? '{' : ',';
    append_json_string(row_, key);
    (row_ += ':') += json;
    return *this;
  }

  // Null for a zero id.
  template <class Id>
  JsonRows& add_id(std::string_view key, Id id) {
    return id == Id{} ? add(key, nullptr) : add(key, static_cast<std::uint64_t>(id));
  }

  void end_row() {
    out_ << (std::exchange(is_first_, false) ? "\n" : ",\n") << row_ << "}";
    row_.clear();
  }
  void finish() { out_ << (is_first_ ? "]" : "\n]"); }

 private:
  Output& out_;
  std::string row_;
  bool is_first_ = true;
};

}  // namespace prof::cli
