#pragma once

#include <array>
#include <cstdint>
#include <memory_resource>
#include <vector>

namespace sample {

// A matrix of floats, row by row.
struct Tensor {
  Tensor() = default;
  Tensor(std::int64_t row_count, std::int64_t column_count)
      : rows(row_count), columns(column_count), values(static_cast<std::size_t>(rows * columns)) {}

  [[nodiscard]] std::array<std::int64_t, 2> shape() const { return {rows, columns}; }
  float* row(std::int64_t index) { return values.data() + index * columns; }
  [[nodiscard]] const float* row(std::int64_t index) const {
    return values.data() + index * columns;
  }

  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::pmr::vector<float> values;  // from the default resource, which main() sets
};

}  // namespace sample
