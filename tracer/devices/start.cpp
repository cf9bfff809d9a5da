// The entry points of libprof-devices.
#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <list>
#include <mutex>

#include "tracer/devices/tracing.hpp"
#include "tracer/recorder/guest.hpp"
#include "tracer/wire/device_calls.hpp"

namespace prof::devices {
namespace {

// Never destroyed: vendors' threads call the hosts during exit.
Tracing* add(Plugin plugin) {
  static std::mutex mutex;
  static auto* const all = new std::list<Tracing>;
  const std::scoped_lock lock(mutex);
  if (std::ranges::count(*all, plugin.type(), &Tracing::type) != 0)
    throw PluginError("another plug-in has its device type");
  if (all->size() == wire::kMaxSources) throw PluginError("there are too many plug-ins");
  return &all->emplace_back(std::move(plugin), static_cast<std::uint32_t>(all->size()));
}

template <class Load>
bool start(const std::string& name, Load load, const void* stop_key = nullptr) noexcept {
  const recorder::Guest guest;
  if (!prof_detail_is_attached()) return false;
  try {
    Tracing* tracing = add(load());
    if (!tracing->start()) return false;
    // Registered now, it runs before the destructors of what was loaded earlier, the vendor's too.
    abi::__cxa_atexit([](void* started) { static_cast<Tracing*>(started)->stop(); }, tracing,
                      const_cast<void*>(stop_key));
    return true;
  } catch (const std::exception& error) {
    warn("the plug-in " + name + " was skipped: " + error.what());
    return false;
  }
}

[[gnu::constructor]] void start_listed_plugins() {
  const char* listed = secure_getenv(wire::kPluginsVariable);
  for (std::string_view rest = listed != nullptr ? listed : ""; !rest.empty();) {
    const std::string path(rest.substr(0, rest.find('\n')));
    rest.remove_prefix(std::min(path.size() + 1, rest.size()));
    start(path.substr(path.rfind('/') + 1), [&] { return Plugin::load(path); });
  }
}

}  // namespace
}  // namespace prof::devices

int prof_plugin_start(const prof_plugin* plugin) {
  using prof::devices::Plugin;
  const char* type = plugin != nullptr && plugin->device_type != nullptr ? plugin->device_type : "";
  return prof::devices::start(type, [=] { return Plugin(plugin); }, plugin) ? 1 : 0;
}

// Runs its exit handler now, and so not at exit.
void prof_plugin_stop(const prof_plugin* plugin) {
  if (plugin != nullptr) abi::__cxa_finalize(const_cast<prof_plugin*>(plugin));
}
