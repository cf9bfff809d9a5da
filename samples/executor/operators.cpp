#include "operators.hpp"

#include <prof/prof.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace sample {
namespace {

Tensor allocate(std::int64_t rows, std::int64_t columns) {
  // Recorded only with `prof run --level operator`.
  PROF_SCOPE("allocate output", prof::Kind::DeviceAllocate, prof::Level::Operator);
  return {rows, columns};
}

template <class Combine>
Tensor elementwise(const Tensor& a, const Tensor& b, Combine combine) {
  Tensor result = allocate(a.rows, a.columns);
  std::ranges::transform(a.values, b.values, result.values.begin(), combine);
  return result;
}

}  // namespace

Tensor matmul(Inputs inputs) {
  const Tensor& a = *inputs[0];
  const Tensor& b = *inputs[1];
  Tensor result = allocate(a.rows, b.columns);
  for (std::int64_t row = 0; row < a.rows; ++row) {
    PROF_SCOPE("row", prof::Kind::OperatorPhase, prof::Level::All);
    float* out = result.row(row);
    for (std::int64_t inner = 0; inner < a.columns; ++inner) {
      const float factor = a.row(row)[inner];
      const float* in = b.row(inner);
      for (std::int64_t column = 0; column < b.columns; ++column)
        out[column] += factor * in[column];
    }
  }
  return result;
}

Tensor transpose(Inputs inputs) {
  const Tensor& a = *inputs[0];
  Tensor result = allocate(a.columns, a.rows);
  for (std::int64_t row = 0; row < a.rows; ++row) {
    for (std::int64_t column = 0; column < a.columns; ++column)
      result.row(column)[row] = a.row(row)[column];
  }
  return result;
}

Tensor add(Inputs inputs) { return elementwise(*inputs[0], *inputs[1], std::plus()); }

Tensor relu(Inputs inputs) {
  return elementwise(*inputs[0], *inputs[0],
                     [](float value, float) { return std::max(value, 0.0F); });
}

Tensor softmax(Inputs inputs) {
  Tensor result = *inputs[0];
  for (std::int64_t row = 0; row < result.rows; ++row) {
    const std::span values(result.row(row), static_cast<std::size_t>(result.columns));
    const float highest = std::ranges::max(values);
    for (float& value : values) value = std::exp(value - highest);
    const float sum = std::accumulate(values.begin(), values.end(), 0.0F);
    for (float& value : values) value /= sum;
  }
  return result;
}

Tensor cross_entropy(Inputs inputs) {
  const Tensor terms = elementwise(*inputs[0], *inputs[1], [](float probability, float label) {
    return label > 0 ? -std::log(probability) : 0;
  });
  Tensor loss(1, 1);
  loss.values[0] = std::accumulate(terms.values.begin(), terms.values.end(), 0.0F) /
                   static_cast<float>(terms.rows);
  return loss;
}

Tensor cross_entropy_gradient(Inputs inputs) {
  const auto batch = static_cast<float>(inputs[0]->rows);
  return elementwise(*inputs[0], *inputs[1],
                     [=](float probability, float label) { return (probability - label) / batch; });
}

Tensor relu_gradient(Inputs inputs) {
  return elementwise(*inputs[0], *inputs[1],
                     [](float gradient, float output) { return output > 0 ? gradient : 0; });
}

Tensor sgd(Inputs inputs) {
  constexpr float kLearningRate = 0.3F;
  return elementwise(*inputs[0], *inputs[1], [](float weight, float gradient) {
    return weight - kLearningRate * gradient;
  });
}

}  // namespace sample
