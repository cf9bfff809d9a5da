#pragma once

#include <unistd.h>

#include <bitset>
#include <mutex>
#include <optional>

#include "tracer/devices/host.hpp"
#include "tracer/devices/plugin.hpp"
#include "tracer/wire/ticker.hpp"

namespace prof::devices {

// Takes one plug-in through its tracing steps, and collects from it on a thread of its own. A step
// that has been taken does nothing, and so do all in a forked child, where the thread is gone and
// the vendor's state is the parent's. A failure is a warning in the trace.
class Tracing {
 public:
  Tracing(Plugin plugin, std::uint32_t source)
      : plugin_(std::move(plugin)), host_(source, plugin_.type()) {}

  [[nodiscard]] const Plugin& plugin() const { return plugin_; }

  // Both return false if the plug-in has failed.
  bool prepare();
  bool start();
  // Returns how much work is still to come.
  std::uint64_t flush(std::uint64_t timeout_ns);
  void stop();
  // For good.
  void finish();

 private:
  enum class State : std::uint8_t { New, Prepared, Started, Finished };

  template <class Step>
  bool attempt(Step step);
  void collect();
  void look_at_devices();

  Plugin plugin_;
  Host host_;
  pid_t pid_ = getpid();
  std::mutex steps_mutex_;
  State step_ = State::New;
  std::optional<wire::Ticker> ticker_;
  // Held over every call to the plug-in, and guards the rest.
  std::mutex calls_mutex_;
  void* state_ = nullptr;
  bool is_initialized_ = false;
  bool is_set_up_ = false;
  bool has_failed_ = false;
  bool can_look_at_devices_ = true;
  std::uint64_t start_ns_ = 0;
  std::bitset<kMaxDevices> described_;
  std::uint32_t described_in_generation_ = 0;
};

}  // namespace prof::devices
