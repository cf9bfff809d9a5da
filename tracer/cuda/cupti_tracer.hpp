#pragma once

#include <prof/plugin.h>

#include <atomic>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "tracer/cuda/activity_decoder.hpp"
#include "tracer/cuda/api_calls.hpp"
#include "tracer/cuda/buffer_pool.hpp"

namespace prof::cuda {

// The process's one subscription to CUPTI. CUPTI calls back until the process is gone, so this
// is never destroyed. Its methods throw backend::Failure.
class CuptiTracer {
 public:
  // Subscribes, and calls nothing more if another tool has.
  explicit CuptiTracer(const prof_host& host);

  void prepare();
  void start();
  void collect();
  // The next collect() takes unfinished records too. Nothing is disabled, which can deadlock.
  void stop() { is_stopping_ = true; }

 private:
  static void on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                          const void* data) noexcept;
  static void on_buffer_wanted(std::uint8_t** buffer, std::size_t* size,
                               std::size_t* max_records) noexcept;
  static void on_buffer_filled(CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t,
                               std::size_t used) noexcept;

  void subscribe();
  [[nodiscard]] bool can_leave_work_untraced() const;
  void trace_work(bool on);
  void set_recording(bool on) noexcept;
  void on_resource(CUpti_CallbackId id, const CUpti_ResourceData& resource);
  void learn_devices();
  void sync_clock() const;
  bool keep_for_later(std::span<std::uint8_t> records);
  void take_in_early_buffers();
  void take_in(std::span<std::uint8_t> records) noexcept;

  const prof_host& host_;
  const Cupti& cupti_;
  ApiCalls calls_{cupti_, host_, [this](bool on) { set_recording(on); }};
  ActivityDecoder decoder_{cupti_, host_};
  CUpti_SubscriberHandle subscriber_ = nullptr;
  std::string dump_folder_;
  std::uint64_t started_ns_ = 0;
  BufferPool buffers_;
  // Buffers that came before their device's limits, which occupancy needs. The lock is never held
  // over a call to CUPTI.
  std::mutex early_mutex_;
  std::vector<std::span<std::uint8_t>> early_buffers_;
  std::atomic<std::uint64_t> devices_to_learn_ = 0;
  std::atomic<bool> traces_work_ = false;
  std::atomic<bool> has_detached_ = false;
  bool is_stopping_ = false;
};

}  // namespace prof::cuda
