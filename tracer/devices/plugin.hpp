#pragma once

#include <prof/devices.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace prof::devices {

// Why a plug-in cannot be used, or what it failed to do.
class PluginError : public std::runtime_error {
 public:
  explicit PluginError(const std::string& text, prof_device_status status = PROF_DEVICE_FAILED,
                       prof_status plugin_status = 0)
      : std::runtime_error(text), status_(status), plugin_status_(plugin_status) {}

  [[nodiscard]] prof_device_status status() const { return status_; }
  [[nodiscard]] prof_status plugin_status() const { return plugin_status_; }

 private:
  prof_device_status status_;
  prof_status plugin_status_;
};

constexpr std::uint32_t kMaxDevices = 256;

bool is_valid_type(std::string_view type);

// A plug-in's table, checked. Entries that an older plug-in's table lacks are null.
class Plugin {
 public:
  // Both throw PluginError. A library stays loaded.
  explicit Plugin(const prof_plugin* table);
  static Plugin load(const std::string& path);

  [[nodiscard]] const std::string& type() const { return type_; }
  [[nodiscard]] const prof_plugin& table() const { return table_; }
  [[nodiscard]] bool is(const Plugin& other) const { return origin_ == other.origin_; }

  // Returns false if the entry is absent, and throws if it fails.
  template <class Entry, class... Args>
  bool call(Entry prof_plugin::* entry, std::string_view action, Args... args) const {
    if (table_.*entry == nullptr) return false;
    if (const prof_status status = (table_.*entry)(args...); status != 0) fail(action, status);
    return true;
  }

  // Throws if the entry is absent too.
  template <class Entry, class... Args>
  void require(Entry prof_plugin::* entry, std::string_view action, Args... args) const {
    if (!call(entry, action, args...))
      throw PluginError(type_ + " has no way to " + std::string(action), PROF_DEVICE_UNSUPPORTED);
  }

  // These three need `setup` first. There is at least one device.
  [[nodiscard]] std::vector<std::uint32_t> ordinals() const;
  [[nodiscard]] std::uint32_t current() const;
  // Throws the reason if it cannot trace on this machine.
  void check_tracing() const;

  // With the stated defaults for what the plug-in leaves out.
  [[nodiscard]] prof_device_info describe(std::uint32_t device) const;
  [[nodiscard]] prof_device_usage measure(std::uint32_t device) const;

 private:
  [[noreturn]] void fail(std::string_view action, prof_status status) const;

  const prof_plugin* origin_;
  prof_plugin table_{};
  std::string type_;
};

}  // namespace prof::devices
