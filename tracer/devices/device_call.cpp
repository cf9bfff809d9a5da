#include "tracer/devices/device_call.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "tracer/devices/registry.hpp"

namespace prof::devices {
namespace {

thread_local prof_device_error last_error;

}  // namespace

prof_device_status note_error(prof_device_status status, prof_status plugin_status,
                              const char* text) {
  last_error = {.status = status, .plugin_status = plugin_status};
  std::strncpy(last_error.text, text, sizeof last_error.text - 1);
  return status;
}

const Plugin& plugin_of(const prof_device& device) {
  const std::string type(device.type, strnlen(device.type, sizeof device.type));
  for (LoadedPlugin* plugin : all_plugins()) {
    if (plugin->type() == type &&
        std::ranges::count(plugin->set_up().ordinals(), device.ordinal) != 0)
      return *plugin;
  }
  throw PluginError("there is no device " + type + ':' + std::to_string(device.ordinal),
                    PROF_DEVICE_UNKNOWN_NAME);
}

// Only if it must: the thread may have a context of its own on that device.
OnDevice::OnDevice(const Plugin& plugin, std::uint32_t ordinal) : plugin_(plugin) {
  const std::uint32_t current = plugin.current();
  if (current == ordinal) return;
  plugin.call(&prof_plugin::set_device, "set the device", ordinal);
  before_ = current;
}

OnDevice::~OnDevice() {
  if (before_) plugin_.table().set_device(*before_);
}

}  // namespace prof::devices

const char* prof_device_status_text(prof_device_status status) {
  constexpr std::array kTexts{"success",
                              "the device name is malformed",
                              "the device is unknown",
                              "the device name is ambiguous",
                              "the device does not support that",
                              "the device failed",
                              "the calls were out of order"};
  return static_cast<std::size_t>(status) < kTexts.size() ? kTexts[status] : "unknown status";
}

prof_device_error prof_peek_device_error() { return prof::devices::last_error; }
prof_device_error prof_take_device_error() { return std::exchange(prof::devices::last_error, {}); }
