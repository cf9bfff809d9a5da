#pragma once

#include "memstats/torch/rules.hpp"

namespace prof::memstats::torch {

// The most that an allocator may reserve, as far as its failures tell.
class Capacity {
 public:
  void note_reserved(std::uint64_t bytes) { peak_bytes_ = std::max(peak_bytes_, bytes); }

  void note_failure(const Settings& settings, std::uint64_t request, std::uint64_t reserved_bytes,
                    std::uint64_t device_free_bytes) {
    if (is_device_full(settings, request, device_free_bytes))
      bytes_ = reserved_bytes + device_free_bytes;
  }

  // 0 if it is unknown, or has changed with what else uses the device.
  [[nodiscard]] std::uint64_t bytes() const { return bytes_ >= peak_bytes_ ? bytes_ : 0; }

 private:
  std::uint64_t bytes_ = 0;
  std::uint64_t peak_bytes_ = 0;
};

}  // namespace prof::memstats::torch
