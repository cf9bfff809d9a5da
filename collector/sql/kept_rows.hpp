#pragma once

#include <prof/query.hpp>

#include <cstddef>
#include <deque>
#include <string>
#include <vector>

namespace prof::sql {

// Copies of a query's values, row after row, that outlast its next().
class KeptRows {
 public:
  KeptRows() = default;
  // A copy would point into the original.
  KeptRows(KeptRows&&) noexcept = default;
  KeptRows& operator=(KeptRows&&) noexcept = default;

  void add(Query::Value value) {
    if (auto* text = std::get_if<std::string_view>(&value)) {
      *text = keep(*text);
    } else if (auto* blob = std::get_if<std::span<const std::byte>>(&value)) {
      *blob = std::as_bytes(
          std::span(keep({reinterpret_cast<const char*>(blob->data()), blob->size()})));
    }
    values_.push_back(value);
  }

  [[nodiscard]] const std::vector<Query::Value>& values() const { return values_; }
  [[nodiscard]] std::size_t bytes() const {
    return text_bytes_ + values_.size() * sizeof(Query::Value);
  }

 private:
  const std::string& keep(std::string_view text) {
    text_bytes_ += sizeof(std::string) + text.size();
    return texts_.emplace_back(text);
  }

  std::vector<Query::Value> values_;
  std::deque<std::string> texts_;  // which never moves them
  std::size_t text_bytes_ = 0;
};

}  // namespace prof::sql
