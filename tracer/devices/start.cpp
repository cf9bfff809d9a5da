// When plug-ins trace: for `prof run` from their start to the exit, and for a Profiler's
// recordings.
#include <cxxabi.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <list>

#include "tracer/devices/fork_safe_mutex.hpp"
#include "tracer/devices/keepsakes.hpp"
#include "tracer/devices/registry.hpp"
#include "tracer/devices/tracing.hpp"
#include "tracer/recorder/guest.hpp"
#include "tracer/wire/clock.hpp"
#include "tracer/wire/device_calls.hpp"
#include "tracer/wire/profiler_calls.hpp"

namespace prof::devices {
namespace {

// Never destroyed: vendors' threads call the hosts during exit.
std::list<Tracing>& tracings() {
  static auto* const all = new std::list<Tracing>;
  return *all;
}

// No lock is held over a call to a plug-in, whose runtime may start another.
std::vector<Tracing*> all_tracings() {
  const std::scoped_lock lock(fork_safe_mutex<Tracing>());
  std::vector<Tracing*> all;
  for (Tracing& tracing : tracings()) all.push_back(&tracing);
  return all;
}

// Null if it is there already.
Tracing* add(Plugin plugin) {
  const std::scoped_lock lock(fork_safe_mutex<Tracing>());
  for (const Tracing& other : tracings()) {
    if (other.plugin().is(plugin)) return nullptr;
    if (other.plugin().type() == plugin.type())
      throw PluginError("another plug-in has its device type");
  }
  if (tracings().size() == wire::kMaxSources) throw PluginError("there are too many plug-ins");
  return &tracings().emplace_back(std::move(plugin), static_cast<std::uint32_t>(tracings().size()));
}

bool is_wanted_by_run() { return (prof_detail_run_switches() & PROF_DETAIL_DEVICES) != 0; }
bool is_wanted_now() { return is_wanted_by_run() || prof_detail_is_on(PROF_DETAIL_DEVICES) != 0; }

template <class Action>
bool skipping_on_failure(std::string_view name, Action action) noexcept {
  const recorder::Guest guest;
  try {
    return action();
  } catch (const std::exception& error) {
    keep_warning("the plug-in " + std::string(name) + " was skipped: " + error.what());
    return false;
  }
}

bool trace_with(Plugin plugin, const void* stop_key = nullptr) {
  Tracing* tracing = add(std::move(plugin));
  if (tracing == nullptr) return true;
  if (!tracing->prepare() || (is_wanted_now() && !tracing->start())) {
    tracing->finish();
    return false;
  }
  // Registered now, it runs before the destructors of what was loaded earlier, the vendor's too.
  abi::__cxa_atexit([](void* started) { static_cast<Tracing*>(started)->finish(); }, tracing,
                    const_cast<void*>(stop_key));
  return true;
}

void on_moment(wire::Moment moment) {
  if (moment != wire::Moment::Start) return;
  skipping_on_failure("host", [] {
    repeat_keepsakes();
    if (is_wanted_now()) std::ranges::for_each(all_tracings(), &Tracing::start);
    return true;
  });
}

[[gnu::constructor]] void on_load() {
  prof_detail_listen(on_moment);
  const char* listed = secure_getenv(wire::kPluginsVariable);
  for (std::string_view rest = listed != nullptr ? listed : "";
       !rest.empty() && is_wanted_by_run();) {
    const std::string path(rest.substr(0, rest.find('\n')));
    rest.remove_prefix(std::min(path.size() + 1, rest.size()));
    skipping_on_failure(path.substr(path.rfind('/') + 1),
                        [&] { return trace_with(Plugin::load(path)); });
  }
}

}  // namespace
}  // namespace prof::devices

using namespace prof::devices;

int prof_plugin_start(const prof_plugin* plugin) {
  const char* type = plugin != nullptr && plugin->device_type != nullptr ? plugin->device_type : "";
  const auto start = [=] {
    return (is_wanted_by_run() || expects_profiler()) && trace_with(Plugin(plugin), plugin);
  };
  return skipping_on_failure(type, start) ? 1 : 0;
}

// Runs its exit handler now, and so not at exit.
void prof_plugin_stop(const prof_plugin* plugin) {
  if (plugin != nullptr) abi::__cxa_finalize(const_cast<prof_plugin*>(plugin));
}

PROF_DETAIL_API void prof_detail_expect_profiler() {
  expect_profiler();
  skipping_on_failure("opencl", [] {
    if (dlopen("libOpenCL.so.1", RTLD_LAZY | RTLD_NOLOAD) == nullptr) return false;
    const Plugin* plugin = built_in_plugin("opencl");
    return plugin != nullptr && plugin->call(&prof_plugin::trace_attach, "attach", 1);
  });
}

PROF_DETAIL_API void prof_detail_prepare_devices() {
  skipping_on_failure("host", [] {
    for (const Plugin* plugin : all_plugins()) {
      if (plugin->table().trace_initialize == nullptr) continue;
      skipping_on_failure(plugin->type(), [=] {
        return plugin->call(&prof_plugin::trace_attach, "attach", 0) || trace_with(*plugin);
      });
    }
    return true;
  });
}

PROF_DETAIL_API std::uint64_t prof_detail_stop_devices(std::uint64_t timeout_ns) {
  const auto now = [] { return static_cast<std::uint64_t>(prof::wire::monotonic_ns()); };
  const std::uint64_t deadline = now() + timeout_ns;
  std::uint64_t pending = 0;
  skipping_on_failure("host", [&] {
    for (Tracing* tracing : all_tracings()) {
      const std::uint64_t own = tracing->flush(deadline - std::min(deadline, now()));
      if (is_wanted_by_run()) {
        pending += own;
      } else {
        tracing->stop();
      }
    }
    return true;
  });
  return pending;
}
