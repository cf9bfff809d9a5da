#pragma once

#include <bitset>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "tracer/devices/host.hpp"
#include "tracer/devices/plugin.hpp"

namespace prof::devices {

// Takes one plug-in through its tracing steps, and collects from it on a thread of its own.
class Tracing {
 public:
  Tracing(Plugin plugin, std::uint32_t source)
      : plugin_(std::move(plugin)), host_(source, plugin_.type()) {}

  [[nodiscard]] const std::string& type() const { return plugin_.type(); }

  // Returns false, with a warning in the trace, if the plug-in fails.
  bool start();
  // Does nothing in a forked child, where the thread is gone and the vendor's state is the
  // parent's.
  void stop();

 private:
  template <class Step>
  bool attempt(Step step);
  void collect_until_stopped();
  void collect();
  void look_at_devices();
  void finalize();

  Plugin plugin_;
  Host host_;
  pid_t pid_ = 0;
  void* state_ = nullptr;
  bool is_initialized_ = false;
  bool is_set_up_ = false;
  bool has_failed_ = false;
  bool can_look_at_devices_ = true;
  std::uint64_t start_ns_ = 0;
  std::bitset<Host::kMaxDevices> described_;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace prof::devices
