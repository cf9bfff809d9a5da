// Devices, their properties and stream timers, through the plug-ins. Link prof::devices.
//
//   prof::StreamTimer timer(prof::Accelerator::find("gpu:0"));
//   timer.start(stream);
//   launch(stream);
//   timer.stop();
//   std::int64_t ns = timer.total_ns();
//
// None of it needs a recording, and any thread may call. Failures throw DeviceError. A stream is
// the vendor's own handle, such as a cudaStream_t or a cl_command_queue, and null is the default
// one.
#pragma once

#include <prof/devices.h>
#include <prof/kind.hpp>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace prof {

class DeviceError : public std::runtime_error {
 public:
  explicit DeviceError(const prof_device_error& error)
      : std::runtime_error(error.text),
        status_(error.status),
        plugin_status_(error.plugin_status) {}

  [[nodiscard]] prof_device_status status() const { return status_; }
  [[nodiscard]] prof_status plugin_status() const { return plugin_status_; }

 private:
  prof_device_status status_;
  prof_status plugin_status_;
};

namespace detail {

inline std::optional<DeviceError> if_any(const prof_device_error& error) {
  return error.status != PROF_DEVICE_OK ? std::optional(DeviceError(error)) : std::nullopt;
}

inline void check(prof_device_status status) {
  if (status != PROF_DEVICE_OK) throw DeviceError(prof_peek_device_error());
}

template <class Value, class Ask, class... Args>
Value ask(Ask function, Args... args) {
  Value value{};
  check(function(args..., &value));
  return value;
}

template <class List>
std::vector<prof_device> list_with(List list) {
  std::vector<prof_device> all(ask<std::size_t>(list, nullptr, std::size_t{0}));
  all.resize(std::min(all.size(), ask<std::size_t>(list, all.data(), all.size())));
  return all;
}

}  // namespace detail

// The calling thread's last failure here, in C or C++. Taking or raising it also clears it.
inline std::optional<DeviceError> peek_device_error() {
  return detail::if_any(prof_peek_device_error());
}
inline std::optional<DeviceError> take_device_error() {
  return detail::if_any(prof_take_device_error());
}
inline void raise_device_error() {
  if (const prof_device_error error = prof_take_device_error(); error.status != PROF_DEVICE_OK)
    throw DeviceError(error);
}

// Adds to the built-in ones, for Accelerator and for Profilers.
inline void load_plugin(const std::string& path) { detail::check(prof_load_plugin(path.c_str())); }

// The types whose devices can be traced here, such as "cuda". It starts their runtimes.
inline std::vector<std::string> device_tracers() {
  std::vector<std::string> types;
  for (const prof_device& one : detail::list_with(prof_list_tracers)) types.emplace_back(one.type);
  return types;
}

// A device of this machine. Only make_current() changes the calling thread's.
class Accelerator {
 public:
  static std::vector<Accelerator> list() {
    std::vector<Accelerator> all;
    for (const prof_device& one : detail::list_with(prof_list_devices))
      all.push_back(Accelerator(one));
    return all;
  }
  // "cuda:1"; "cuda" for the calling thread's; "gpu:0" where only one type has GPUs.
  static Accelerator find(const std::string& name) {
    return Accelerator(detail::ask<prof_device>(prof_find_device, name.c_str()));
  }
  // The calling thread's, of the first type that has any: CUDA, OpenCL, and then the loaded ones.
  static Accelerator current() {
    return Accelerator(detail::ask<prof_device>(prof_current_device));
  }

  [[nodiscard]] std::string type() const { return device_.type; }
  [[nodiscard]] std::uint32_t ordinal() const { return device_.ordinal; }
  // As in "cuda:0".
  [[nodiscard]] std::string label() const { return type() + ':' + std::to_string(ordinal()); }
  [[nodiscard]] const prof_device& c_device() const { return device_; }

  void make_current() const { detail::check(prof_set_current_device(&device_)); }

  [[nodiscard]] prof_device_info properties() const {
    return detail::ask<prof_device_info>(prof_describe_device, &device_);
  }
  [[nodiscard]] prof_device_usage usage() const {
    return detail::ask<prof_device_usage>(prof_measure_device, &device_);
  }

  void wait() const { detail::check(prof_wait_for_device(&device_)); }
  void wait(void* stream) const { detail::check(prof_wait_for_stream(&device_, stream)); }
  [[nodiscard]] bool is_idle(void* stream) const {
    return detail::ask<int>(prof_stream_is_idle, &device_, stream) != 0;
  }
  // Into a graph. Never, on a device that has none.
  [[nodiscard]] bool is_capturing(void* stream) const {
    return detail::ask<int>(prof_stream_is_capturing, &device_, stream) != 0;
  }

  // Tell the vendor's profilers, if it has such calls, and do prof::resume() or prof::pause().
  [[nodiscard]] prof_device_status start_vendor_profiler() const noexcept {
    return prof_start_vendor_profiler(&device_);
  }
  [[nodiscard]] prof_device_status stop_vendor_profiler() const noexcept {
    return prof_stop_vendor_profiler(&device_);
  }

 private:
  explicit Accelerator(const prof_device& device) : device_(device) {}

  prof_device device_;
};

// Times pairs of a start and a stop as the device ran them. It belongs to one thread at a time.
class StreamTimer {
 public:
  enum class Then : std::uint8_t { Keep, Reset };

  explicit StreamTimer(const Accelerator& device = Accelerator::current())
      : timer_(detail::ask<prof_timer*>(prof_timer_create, &device.c_device())) {}

  // Neither waits for the device. The stop goes on the stream of the start.
  void start(void* stream = nullptr) { detail::check(prof_timer_start(timer_.get(), stream)); }
  void stop() { detail::check(prof_timer_stop(timer_.get())); }

  // Both wait for the pairs.
  std::int64_t total_ns(Then then = Then::Keep) { return read(nullptr, then); }
  std::vector<std::int64_t> each_ns(Then then = Then::Keep) {
    std::vector<std::int64_t> each(size());
    read(each.data(), then);
    return each;
  }

  // Forgets the pairs, and keeps their events for the next.
  void reset() { prof_timer_reset(timer_.get()); }
  void reserve(std::size_t pairs) { detail::check(prof_timer_reserve(timer_.get(), pairs)); }
  void shrink_to_fit() { prof_timer_shrink(timer_.get()); }
  [[nodiscard]] std::size_t size() const { return prof_timer_size(timer_.get()); }
  [[nodiscard]] std::size_t capacity() const { return prof_timer_capacity(timer_.get()); }

 private:
  struct Destroy {
    void operator()(prof_timer* timer) const { prof_timer_destroy(timer); }
  };

  std::int64_t read(std::int64_t* each, Then then) {
    std::int64_t total = 0;
    detail::check(prof_timer_read(timer_.get(), &total, each));
    if (then == Then::Reset) reset();
    return total;
  }

  std::unique_ptr<prof_timer, Destroy> timer_;
};

// For whichever tool NVTX has, such as Nsight Systems. A colour is 0xAARRGGBB, or 0 for none. All
// three return false in a build without NVTX's headers.
inline bool nvtx_push(const char* name, std::uint32_t color = 0) noexcept {
  return prof_nvtx_push(name, color) == PROF_DEVICE_OK;
}
inline bool nvtx_pop() noexcept { return prof_nvtx_pop() == PROF_DEVICE_OK; }
// Pushes and pops the scopes up to `level`, recorded or not. Where prof is itself that tool, it has
// them already, and nothing is pushed.
inline bool mirror_to_nvtx(bool on, Level level = Level::Default) noexcept {
  return prof_mirror_to_nvtx(on ? 1 : 0, static_cast<prof_level>(level)) == PROF_DEVICE_OK;
}

}  // namespace prof
