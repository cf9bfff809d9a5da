#pragma once

#include <span>

#include "tensor.hpp"

namespace sample {

using Inputs = std::span<const Tensor* const>;

Tensor matmul(Inputs inputs);
Tensor transpose(Inputs inputs);
Tensor add(Inputs inputs);
Tensor relu(Inputs inputs);
Tensor softmax(Inputs inputs);

// Both take probabilities and one-hot labels. The gradient is that of the logits.
Tensor cross_entropy(Inputs inputs);
Tensor cross_entropy_gradient(Inputs inputs);
// Takes the gradient and relu's output.
Tensor relu_gradient(Inputs inputs);
// Takes weights and their gradient.
Tensor sgd(Inputs inputs);

}  // namespace sample
