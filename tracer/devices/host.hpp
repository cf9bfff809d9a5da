#pragma once

#include <prof/plugin.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "tracer/devices/plugin.hpp"

namespace prof::devices {

// The prof_host of one plug-in: it turns the plug-in's calls into records.
class Host : public prof_host {
 public:
  Host(std::uint32_t source, std::string type);

  // Whether any work has been submitted for the device.
  [[nodiscard]] bool is_in_use(std::uint32_t device) const {
    return in_use_[device].load(std::memory_order_relaxed);
  }

  void describe(std::uint32_t device, const prof_device_info& info) const;
  void report(std::uint32_t device, const prof_device_usage& usage) const;

 private:
  // Makes sure that the collector knows this plug-in's type and clocks, and returns its number.
  static std::uint32_t source_of(const prof_host* host);

  std::uint32_t source_;
  std::string type_;
  mutable std::atomic<std::uint64_t> announced_generation_ = UINT64_MAX;
  mutable std::array<std::atomic<bool>, kMaxDevices> in_use_{};
  mutable std::mutex clocks_mutex_;
  mutable std::map<std::uint32_t, std::array<std::uint64_t, 4>> last_clock_pairs_;
};

}  // namespace prof::devices
