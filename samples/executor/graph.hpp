#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "operators.hpp"

namespace sample {

// An index into the tensors that graphs read and write.
using Slot = std::size_t;

struct Node {
  std::int64_t id;  // unique in the model
  std::string op;
  Tensor (*compute)(Inputs);
  std::vector<Slot> inputs;
  Slot output;
};

// A node comes after those whose outputs it reads.
using Graph = std::vector<Node>;

}  // namespace sample
