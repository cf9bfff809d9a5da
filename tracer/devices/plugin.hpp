#pragma once

#include <prof/plugin.h>

#include <stdexcept>
#include <string>
#include <string_view>

namespace prof::devices {

// Why a plug-in cannot be used, or what it failed to do.
class PluginError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

bool is_valid_type(std::string_view type);

// A plug-in's table, checked. Entries that an older plug-in's table lacks are null.
class Plugin {
 public:
  // Both throw PluginError. A library stays loaded.
  explicit Plugin(const prof_plugin* table);
  static Plugin load(const std::string& path);

  [[nodiscard]] const std::string& type() const { return type_; }
  [[nodiscard]] const prof_plugin& table() const { return table_; }

  // Returns false if the entry is absent, and throws if it fails.
  template <class Entry, class... Args>
  bool call(Entry prof_plugin::* entry, std::string_view action, Args... args) const {
    if (table_.*entry == nullptr) return false;
    if (const prof_status status = (table_.*entry)(args...); status != 0) fail(action, status);
    return true;
  }

  // With the stated defaults for what the plug-in leaves out.
  [[nodiscard]] prof_device_info describe(std::uint32_t device) const;
  [[nodiscard]] prof_device_usage measure(std::uint32_t device) const;

 private:
  [[noreturn]] void fail(std::string_view action, prof_status status) const;

  prof_plugin table_{};
  std::string type_;
};

}  // namespace prof::devices
