// Finding devices and asking about them, for <prof/devices.h>.
#include <prof/prof.h>

#include <algorithm>

#include "tracer/devices/device_call.hpp"
#include "tracer/devices/names.hpp"
#include "tracer/devices/registry.hpp"

namespace prof::devices {
namespace {

// A plug-in that fails, as one does with no driver, has none.
std::vector<NamedDevice> devices_of(LoadedPlugin& plugin) try {
  const std::uint32_t current = plugin.set_up().current();
  std::vector<NamedDevice> all;
  for (const std::uint32_t ordinal : plugin.ordinals())
    all.push_back(
        {plugin.type(), ordinal, ordinal == current, plugin.describe(ordinal).is_gpu != 0});
  return all;
} catch (const PluginError&) {
  return {};
}

std::vector<NamedDevice> all_devices() {
  std::vector<NamedDevice> all;
  for (LoadedPlugin* plugin : all_plugins())
    std::ranges::copy(devices_of(*plugin), std::back_inserter(all));
  return all;
}

bool can_trace(LoadedPlugin& plugin) try {
  plugin.set_up().check_tracing();
  return !devices_of(plugin).empty();
} catch (const PluginError&) {
  return false;
}

prof_device to_c(const NamedDevice& named) {
  prof_device device{.ordinal = named.ordinal};
  named.type.copy(device.type, sizeof device.type - 1);
  return device;
}

void hand_over(const std::vector<NamedDevice>& all, prof_device* devices, std::size_t room,
               std::size_t* count) {
  std::ranges::transform(std::span(all).first(std::min(room, all.size())), devices, to_c);
  *count = all.size();
}

// Other vendors' runtimes are left alone if they can be.
NamedDevice find(std::string_view name) {
  std::vector<NamedDevice> candidates;
  for (LoadedPlugin* plugin : all_plugins()) {
    if (plugin->type() == type_in(name)) candidates = devices_of(*plugin);
  }
  if (candidates.empty()) candidates = all_devices();
  return candidates[resolve_name(candidates, name)];
}

NamedDevice current_device() {
  for (LoadedPlugin* plugin : all_plugins()) {
    const std::vector<NamedDevice> all = devices_of(*plugin);
    if (const auto found = std::ranges::find_if(all, &NamedDevice::is_current); found != all.end())
      return *found;
  }
  throw PluginError("there are no devices here", PROF_DEVICE_UNKNOWN_NAME);
}

template <class Action>
prof_device_status on_device(const prof_device* device, Action action) {
  return guarded([&] {
    const Plugin& plugin = plugin_of(*device);
    const OnDevice selected(plugin, device->ordinal);
    action(plugin);
  });
}

}  // namespace
}  // namespace prof::devices

using namespace prof::devices;

prof_device_status prof_load_plugin(const char* path) {
  return guarded([=] { load_plugin(path != nullptr ? path : ""); });
}

prof_device_status prof_list_tracers(prof_device* types, size_t room, size_t* count) {
  return guarded([=] {
    std::vector<NamedDevice> all;
    for (LoadedPlugin* plugin : all_plugins()) {
      if (can_trace(*plugin)) all.push_back({plugin->type()});
    }
    hand_over(all, types, room, count);
  });
}

prof_device_status prof_list_devices(prof_device* devices, size_t room, size_t* count) {
  return guarded([=] { hand_over(all_devices(), devices, room, count); });
}

prof_device_status prof_find_device(const char* name, prof_device* device) {
  return guarded([=] { *device = to_c(find(name != nullptr ? name : "")); });
}

prof_device_status prof_current_device(prof_device* device) {
  return guarded([=] { *device = to_c(current_device()); });
}

prof_device_status prof_set_current_device(const prof_device* device) {
  return guarded([=] {
    plugin_of(*device).call(&prof_plugin::set_device, "set the device", device->ordinal);
  });
}

prof_device_status prof_describe_device(const prof_device* device, prof_device_info* info) {
  return guarded([=] { *info = plugin_of(*device).describe(device->ordinal); });
}

prof_device_status prof_measure_device(const prof_device* device, prof_device_usage* usage) {
  return guarded([=] { *usage = plugin_of(*device).measure(device->ordinal); });
}

prof_device_status prof_wait_for_device(const prof_device* device) {
  return guarded([=] {
    plugin_of(*device).require(&prof_plugin::wait_for_device, "wait for a device", device->ordinal);
  });
}

prof_device_status prof_wait_for_stream(const prof_device* device, void* stream) {
  return on_device(device, [=](const Plugin& plugin) {
    plugin.require(&prof_plugin::wait_for_stream, "wait for a stream", stream);
  });
}

prof_device_status prof_stream_is_idle(const prof_device* device, void* stream, int* is_idle) {
  return on_device(device, [=](const Plugin& plugin) {
    plugin.require(&prof_plugin::query_stream, "tell if a stream is idle", stream, is_idle);
  });
}

prof_device_status prof_stream_is_capturing(const prof_device* device, void* stream,
                                            int* is_capturing) {
  return on_device(device, [=](const Plugin& plugin) {
    if (!plugin.call(&prof_plugin::query_capture, "tell if a stream is capturing", stream,
                     is_capturing))
      *is_capturing = 0;
  });
}

prof_device_status prof_start_vendor_profiler(const prof_device* device) {
  prof_resume();
  return on_device(device, [](const Plugin& plugin) {
    plugin.call(&prof_plugin::start_vendor_profiler, "start its profiler");
  });
}

prof_device_status prof_stop_vendor_profiler(const prof_device* device) {
  const prof_device_status status = on_device(device, [](const Plugin& plugin) {
    plugin.call(&prof_plugin::stop_vendor_profiler, "stop its profiler");
  });
  prof_pause();
  return status;
}
