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
  // Returns how many buffers still wait for work. Each has at least one piece of it.
  std::uint64_t flush(std::uint64_t timeout_ns);
  // The next collect() takes unfinished records too.
  void stop();
  // For those whose contexts were made before the subscription.
  void expect_devices(std::uint32_t count) {
    devices_to_learn_ = count < 64 ? (std::uint64_t{1} << count) - 1 : UINT64_MAX;
  }

 private:
  static void on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                          const void* data) noexcept;
  static void on_buffer_wanted(std::uint8_t** buffer, std::size_t* size,
                               std::size_t* max_records) noexcept;
  static void on_buffer_filled(CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t,
                               std::size_t used) noexcept;

  void subscribe();
  [[nodiscard]] bool can_leave_work_untraced() const;
  void enable_work(bool on) const;
  void trace_work() noexcept;
  void leave_work_untraced();
  void on_resource(CUpti_CallbackId id, const CUpti_ResourceData& resource);
  void learn_devices();
  void sync_clock() const;
  bool keep_for_later(std::span<std::uint8_t> records);
  void take_in_early_buffers();
  void take_in(std::span<std::uint8_t> records) noexcept;

  const prof_host& host_;
  const Cupti& cupti_;
  Modules modules_{cupti_, host_};
  ApiCalls calls_{cupti_, host_, modules_, [this] { trace_work(); }};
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
  std::mutex switch_mutex_;
  std::atomic<bool> traces_work_ = false;
  std::atomic<bool> has_detached_ = false;
  std::atomic<bool> is_stopping_ = true;
};

}  // namespace prof::cuda
