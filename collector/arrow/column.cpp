#include "collector/arrow/column.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <iterator>

#include "collector/arrow/ownership.hpp"
#include "collector/base/text.hpp"

namespace prof::arrow {
namespace {

using Blob = std::span<const std::byte>;

// The types are in the order of a value's alternatives.
Type type_of(const Query::Value& value) { return static_cast<Type>(value.index()); }

bool fits_real(std::int64_t integer) {
  const auto real = static_cast<double>(integer);
  return real < 0x1p63 && static_cast<std::int64_t>(real) == integer;
}

}  // namespace

std::optional<Type> declared_type(std::string_view name) {
  // A BLOB column takes anything.
  if (name == "INTEGER") return Type::Integer;
  if (name == "REAL") return Type::Real;
  if (name == "TEXT") return Type::Text;
  return std::nullopt;
}

const char* format_of(Type type) {
  constexpr std::array kFormats{"n", "l", "g", "U", "Z"};
  return kFormats.at(static_cast<std::size_t>(type));
}

void TypeSurvey::add(const Query::Value& value) {
  widest_ = std::max(widest_, type_of(value));
  if (const auto* integer = std::get_if<std::int64_t>(&value))
    has_integer_beyond_reals_ |= !fits_real(*integer);
}

Type TypeSurvey::type() const {
  return widest_ == Type::Real && has_integer_beyond_reals_ ? Type::Text : widest_;
}

ColumnBuilder::ColumnBuilder(Type type) : type_(type) {
  if (type >= Type::Text) words_.push_back(0);
}

bool ColumnBuilder::add(const Query::Value& value) {
  if (type_of(value) > type_) return false;
  const bool is_null = type_of(value) == Type::Null;
  if (rows_ % 8 == 0) validity_.push_back(0);
  if (!is_null) validity_.back() |= static_cast<std::uint8_t>(1U << (rows_ % 8));
  nulls_ += is_null ? 1 : 0;
  ++rows_;

  if (type_ >= Type::Text) {
    add_text(value);
    words_.push_back(std::ssize(text_));
  } else if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    if (type_ == Type::Real && !fits_real(*integer)) return false;
    words_.push_back(type_ == Type::Real
                         ? std::bit_cast<std::int64_t>(static_cast<double>(*integer))
                         : *integer);
  } else {
    words_.push_back(is_null ? 0 : std::bit_cast<std::int64_t>(std::get<double>(value)));
  }
  return true;
}

void ColumnBuilder::add_text(const Query::Value& value) {
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    std::string repaired;
    text_ += type_ == Type::Text ? as_utf8(*text, repaired) : *text;
  } else if (const auto* blob = std::get_if<Blob>(&value)) {
    text_.append(reinterpret_cast<const char*>(blob->data()), blob->size());
  } else if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    fmt::format_to(std::back_inserter(text_), "{}", *integer);
  } else if (const auto* real = std::get_if<double>(&value)) {
    fmt::format_to(std::back_inserter(text_), "{}", *real);
  }
}

void ColumnBuilder::move_to(ArrowArray& array) && {
  struct Owner {
    ColumnBuilder column;
    std::array<const void*, 3> buffers{};
  };
  auto owner = std::make_unique<Owner>(Owner{std::move(*this)});
  const ColumnBuilder& column = owner->column;
  owner->buffers = {column.nulls_ > 0 ? column.validity_.data() : nullptr, column.words_.data(),
                    column.text_.data()};
  constexpr std::array<std::int64_t, 5> kBuffers{0, 2, 2, 3, 3};
  array = {.length = static_cast<std::int64_t>(column.rows_),
           .null_count = column.nulls_,
           .n_buffers = kBuffers.at(static_cast<std::size_t>(column.type_)),
           .buffers = owner->buffers.data()};
  own(array, std::move(owner));
}

}  // namespace prof::arrow
