// One column of a result: its Arrow type, and its values in Arrow's layout.
#pragma once

#include <prof/detail/arrow_abi.h>
#include <prof/query.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace prof::arrow {

enum class Type : std::uint8_t { Null, Integer, Real, Text, Blob };

// From its name in a table's declaration.
std::optional<Type> declared_type(std::string_view name);
const char* format_of(Type type);

// Finds the narrowest type that holds each of some values exactly.
class TypeSurvey {
 public:
  void add(const Query::Value& value);
  [[nodiscard]] Type type() const;

 private:
  Type widest_ = Type::Null;
  bool has_integer_beyond_reals_ = false;
};

class ColumnBuilder {
 public:
  explicit ColumnBuilder(Type type);

  // False if the type cannot hold it.
  [[nodiscard]] bool add(const Query::Value& value);
  [[nodiscard]] std::size_t text_bytes() const { return text_.size(); }
  // `array` then owns the values.
  void move_to(ArrowArray& array) &&;

 private:
  void add_text(const Query::Value& value);

  Type type_;
  std::size_t rows_ = 0;
  std::int64_t nulls_ = 0;
  std::vector<std::uint8_t> validity_;
  std::vector<std::int64_t> words_;  // the numbers' bits, or the offsets of text
  std::string text_;
};

}  // namespace prof::arrow
