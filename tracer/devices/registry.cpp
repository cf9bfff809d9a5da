#include "tracer/devices/registry.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <list>
#include <memory>

#include "tracer/devices/fork_safe_mutex.hpp"

namespace prof::devices {
namespace {

std::list<LoadedPlugin>& loaded() {
  static auto* const all = new std::list<LoadedPlugin>;
  return *all;
}

// Worked out while this library is loaded, since its path may be relative.
const std::string& own_folder() {
  static const auto* const folder = [] {
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(&own_folder), &self);
    const std::unique_ptr<char, void (*)(void*)> path(realpath(self.dli_fname, nullptr), std::free);
    const std::string_view text = path ? path.get() : self.dli_fname;
    return new std::string(text.substr(0, text.rfind('/') + 1));
  }();
  return *folder;
}

[[gnu::constructor]] void on_load() { own_folder(); }

LoadedPlugin& add(Plugin plugin) {
  const std::scoped_lock lock(fork_safe_mutex<LoadedPlugin>());
  const auto same_type = std::ranges::find(loaded(), plugin.type(), &Plugin::type);
  if (same_type == loaded().end()) return loaded().emplace_back(std::move(plugin));
  if (!same_type->is(plugin)) throw PluginError("another plug-in has its device type");
  return *same_type;
}

void load_built_in_plugins() {
  [[maybe_unused]] static const bool is_done = [] {
    for (const char* type : {"cuda", "opencl"}) built_in_plugin(type);
    return true;
  }();
}

}  // namespace

const Plugin& LoadedPlugin::set_up() {
  const std::scoped_lock lock(mutex_);
  if (!is_set_up_) call(&prof_plugin::setup, "set up");
  is_set_up_ = true;
  return *this;
}

LoadedPlugin& load_plugin(const std::string& path) {
  load_built_in_plugins();
  try {
    // With no slash, dlopen() would not look in the current folder.
    const bool is_here = !path.contains('/') && access(path.c_str(), F_OK) == 0;
    return add(Plugin::load(is_here ? "./" + path : path));
  } catch (const PluginError& error) {
    throw PluginError("the plug-in " + path + " cannot be used: " + error.what());
  }
}

LoadedPlugin* built_in_plugin(const std::string& type) {
  const std::string path = own_folder() + "libprof-" + type + ".so";
  return access(path.c_str(), F_OK) == 0 ? &add(Plugin::load(path)) : nullptr;
}

std::vector<LoadedPlugin*> all_plugins() {
  load_built_in_plugins();
  const std::scoped_lock lock(fork_safe_mutex<LoadedPlugin>());
  std::vector<LoadedPlugin*> all;
  for (LoadedPlugin& plugin : loaded()) all.push_back(&plugin);
  std::ranges::stable_partition(all, [](const Plugin* plugin) { return plugin->type() == "cuda"; });
  return all;
}

}  // namespace prof::devices
