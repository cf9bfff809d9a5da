#include "tracer/devices/plugin.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>

namespace prof::devices {

bool is_valid_type(std::string_view type) {
  constexpr std::size_t kLongest = 31;
  return !type.empty() && type.size() <= kLongest &&
         type.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
}

Plugin::Plugin(const prof_plugin* table) : origin_(table) {
  if (table == nullptr) throw PluginError("it gave no table");
  if (table->version != PROF_PLUGIN_VERSION) {
    throw PluginError("it was built for plug-in version " + std::to_string(table->version) +
                      ", and this prof has version " + std::to_string(PROF_PLUGIN_VERSION));
  }
  std::memcpy(&table_, table, std::min<std::size_t>(table->size, sizeof table_));
  if (table_.device_type == nullptr || !is_valid_type(table_.device_type)) {
    throw PluginError("its device_type is not 1 to 31 of a-z, 0-9 and _");
  }
  type_ = table_.device_type;
  const auto insist_on = [](auto entry, const std::string& name) {
    if (entry == nullptr) throw PluginError("its table lacks the required entry " + name);
  };
  insist_on(table_.count_devices, "count_devices");
  insist_on(table_.list_devices, "list_devices");
  insist_on(table_.get_device, "get_device");
  insist_on(table_.set_device, "set_device");
  insist_on(table_.create_event, "create_event");
  insist_on(table_.record_event, "record_event");
  insist_on(table_.wait_for_event, "wait_for_event");
  insist_on(table_.destroy_event, "destroy_event");
}

Plugin Plugin::load(const std::string& path) {
  // Lazily, since a plug-in may call functions that only the profiled program has.
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) throw PluginError(dlerror());
  auto* entry = reinterpret_cast<decltype(&prof_plugin_table)>(dlsym(library, "prof_plugin_table"));
  if (entry == nullptr) throw PluginError("it does not define prof_plugin_table");
  return Plugin(entry());
}

void Plugin::fail(std::string_view action, prof_status status) const {
  const char* text = table_.status_text != nullptr ? table_.status_text(status) : nullptr;
  throw PluginError(type_ + " could not " + std::string(action) + ": " +
                        (text != nullptr ? text : "status " + std::to_string(status)),
                    PROF_DEVICE_FAILED, status);
}

std::vector<std::uint32_t> Plugin::ordinals() const {
  std::uint32_t count = 0;
  call(&prof_plugin::count_devices, "count its devices", &count);
  std::vector<std::uint32_t> all(std::min(count, kMaxDevices));
  if (all.empty()) throw PluginError(type_ + " found no devices");
  call(&prof_plugin::list_devices, "list its devices", all.data(),
       static_cast<std::uint32_t>(all.size()));
  return all;
}

std::uint32_t Plugin::current() const {
  std::uint32_t device = 0;
  call(&prof_plugin::get_device, "tell the current device", &device);
  return device;
}

void Plugin::check_tracing() const {
  if (table_.trace_initialize == nullptr)
    throw PluginError(type_ + " does not support tracing", PROF_DEVICE_UNSUPPORTED);
  call(&prof_plugin::check_tracing, "trace here");
}

prof_device_info Plugin::describe(std::uint32_t device) const {
  prof_device_info info{};
  call(&prof_plugin::describe_device, "describe a device", device, &info);
  if (info.name[0] == '\0') type_.copy(info.name, sizeof info.name - 1);
  return info;
}

prof_device_usage Plugin::measure(std::uint32_t device) const {
  prof_device_usage usage{.used_bytes = -1, .free_bytes = -1, .busy_percent = -1};
  call(&prof_plugin::measure_device, "measure a device", device, &usage);
  return usage;
}

}  // namespace prof::devices
