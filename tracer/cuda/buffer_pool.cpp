#include "tracer/cuda/buffer_pool.hpp"

#include <cstdlib>
#include <cstring>

namespace prof::cuda {

std::uint8_t* BufferPool::take() {
  std::uint8_t* buffer = nullptr;
  for (std::atomic<std::uint8_t*>& spare : spares_) {
    if (buffer == nullptr) buffer = spare.exchange(nullptr);
  }
  if (buffer == nullptr) buffer = static_cast<std::uint8_t*>(std::calloc(kBufferBytes + 1, 1));
  if (buffer != nullptr) ++taken_[buffer[kBufferBytes] = round_ % 2];
  return buffer;
}

void BufferPool::give_back(std::uint8_t* buffer) {
  --taken_[buffer[kBufferBytes]];
  for (std::atomic<std::uint8_t*>& spare : spares_) {
    if (spare != nullptr) continue;
    std::memset(buffer, 0, kBufferBytes);
    buffer = spare.exchange(buffer);
    break;
  }
  std::free(buffer);
}

}  // namespace prof::cuda
