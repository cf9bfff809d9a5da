// Three ways in which a training loop runs out of memory.
#pragma once

#include <cstdint>
#include <vector>

#include "tensor.hpp"

namespace sample {

enum class Mistake : std::uint8_t { None, Fragmentation, Leak, Capacity };

class Mistakes {
 public:
  explicit Mistakes(Mistake mistake) : mistake_(mistake) {}

  // Throws std::bad_alloc in the end.
  void after_step(long step);

 private:
  Mistake mistake_;
  std::vector<Tensor> kept_;
};

}  // namespace sample
