// What the functions of <prof/devices.h> share.
#pragma once

#include <prof/devices.h>

#include <optional>

#include "tracer/devices/plugin.hpp"
#include "tracer/recorder/guest.hpp"

namespace prof::devices {

// Makes it the thread's last error.
prof_device_status note_error(prof_device_status status, prof_status plugin_status,
                              const char* text);

template <class Action>
prof_device_status guarded(Action action) noexcept {
  const recorder::Guest guest;
  try {
    action();
    return PROF_DEVICE_OK;
  } catch (const PluginError& error) {
    return note_error(error.status(), error.plugin_status(), error.what());
  } catch (const std::exception& error) {
    return note_error(PROF_DEVICE_FAILED, 0, error.what());
  }
}

// Set up. Throws if there is no such device.
const Plugin& plugin_of(const prof_device& device);

// Makes a device the thread's, until it is destroyed.
class OnDevice {
 public:
  OnDevice(const Plugin& plugin, std::uint32_t ordinal);
  ~OnDevice();
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;

 private:
  const Plugin& plugin_;
  std::optional<std::uint32_t> before_;
};

}  // namespace prof::devices
