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
  [[nodiscard]] std::size_t taken() const { return taken_[0] + taken_[1]; }
  // Tells the buffers that are out now from those to come. Returns a count of those still out.
  const std::atomic<std::size_t>& end_round() { return taken_[round_++ % 2]; }

 private:
  std::array<std::atomic<std::uint8_t*>, 8> spares_{};
  std::array<std::atomic<std::size_t>, 2> taken_{};  // by the round in the byte after each buffer
  std::atomic<unsigned> round_ = 0;
};

}  // namespace prof::cuda
