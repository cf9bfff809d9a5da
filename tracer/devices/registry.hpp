// The plug-ins that a program has asked for by itself, rather than through `prof run`.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "tracer/devices/plugin.hpp"

namespace prof::devices {

// It lasts as long as the process.
class LoadedPlugin : public Plugin {
 public:
  explicit LoadedPlugin(Plugin plugin) : Plugin(std::move(plugin)) {}

  // Starts the vendor's runtime, if that has not succeeded yet.
  const Plugin& set_up();

 private:
  std::mutex mutex_;
  bool is_set_up_ = false;
};

// A library that is loaded already is no error. Throws PluginError.
LoadedPlugin& load_plugin(const std::string& path);
// Null if this build lacks it.
LoadedPlugin* built_in_plugin(const std::string& type);
// The built-in ones come first.
std::vector<LoadedPlugin*> all_plugins();

}  // namespace prof::devices
