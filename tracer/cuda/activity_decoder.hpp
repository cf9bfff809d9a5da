#pragma once

#include <prof/plugin.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "tracer/cuda/cupti_library.hpp"

namespace prof::cuda {

// Turns CUPTI's activity buffers into prof_activity. Records have no length, and the loaded library
// sets their layout; but each struct keeps its old offsets, so this reads those of CUDA 12.0.
// Any thread may call it, and it holds no lock: CUPTI can deadlock against one.
class ActivityDecoder {
 public:
  ActivityDecoder(const Cupti& cupti, const prof_host& host) : cupti_(cupti), host_(host) {}

  // Once for each device.
  void add_device(std::uint32_t device, const prof_device_info& info);
  void add_context(std::uint32_t context, std::uint32_t device) const;
  // CUPTI's own thread, which delivers the buffers. Its time holds up nothing of the program's.
  void set_flushing_thread(std::uint32_t tid) { flushing_thread_ = tid; }

  void decode(std::span<std::uint8_t> buffer) const;

 private:
  static constexpr std::size_t kMaxDevices = 64;

  // Each returns false for a record that is of no interest.
  bool read(const CUpti_Activity& record, prof_activity& activity) const;
  bool read_kernel(const CUpti_ActivityKernel9& kernel, prof_activity& activity) const;
  bool read_wait(const CUpti_ActivitySynchronization& wait, prof_activity& activity) const;
  bool read_overhead(const CUpti_ActivityOverhead& overhead, prof_activity& activity) const;

  const Cupti& cupti_;
  const prof_host& host_;
  std::array<prof_device_info, kMaxDevices> devices_{};
  std::array<std::atomic<bool>, kMaxDevices> is_known_{};
  // By the low bits of a context's id, which count up.
  mutable std::array<std::atomic<std::uint32_t>, 1024> device_of_context_{};
  std::atomic<std::uint32_t> flushing_thread_ = 0;
};

}  // namespace prof::cuda
