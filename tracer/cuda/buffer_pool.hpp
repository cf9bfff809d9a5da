#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace prof::cuda {

// Zeroed buffers for CUPTI, which would otherwise zero each on a thread that launches.
// Any thread may call it, and it holds no lock: CUPTI can deadlock against one.
class BufferPool {
 public:
  static constexpr std::size_t kBufferBytes = 512 << 10;

  // Null if there is no memory.
  std::uint8_t* take();
  void give_back(std::uint8_t* buffer);
  [[nodiscard]] std::size_t taken() const { return taken_; }

 private:
  std::array<std::atomic<std::uint8_t*>, 8> spares_{};
  std::atomic<std::size_t> taken_ = 0;
};

}  // namespace prof::cuda
