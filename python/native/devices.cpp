#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <prof/devices.hpp>

#include <mutex>

#include "python/native/bindings.hpp"
#include "python/native/interpreter.hpp"

namespace prof::python {
namespace {

using namespace nb::literals;
using Released = nb::call_guard<WithoutGil>;

void* stream_at(std::uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// A StreamTimer belongs to one thread at a time.
struct SharedTimer {
  explicit SharedTimer(const std::optional<Accelerator>& device)
      : timer(device ? *device : Accelerator::current()) {}

  template <class Use>
  auto use(Use action) {
    const WithoutGil released;
    const std::scoped_lock lock(mutex);
    return std::invoke(action, timer);
  }

  StreamTimer timer;
  std::mutex mutex;
};

void bind_accelerator(nb::module_& module) {
  using Bound = prof_device_usage;
  nb::class_<Bound>(module, "DeviceUsage", "What is not known is -1.")
      .def_ro(PROF_FIELD(used_bytes))
      .def_ro(PROF_FIELD(free_bytes))
      .def_ro(PROF_FIELD(busy_percent))
      .def("__repr__", describe_fields);

  nb::class_<Accelerator>(module, "Accelerator",
                          "A device of this machine. A stream is the vendor's handle, as a number.")
      .def_static("all", &Accelerator::list, Released())
      .def_static("find", &Accelerator::find, "name"_a, Released(), "As in 'cuda:1' or 'gpu:0'.")
      .def_static("current", &Accelerator::current, Released())
      .def_prop_ro("type", &Accelerator::type)
      .def_prop_ro("ordinal", &Accelerator::ordinal)
      .def_prop_ro("label", &Accelerator::label)
      .def("make_current", &Accelerator::make_current, Released())
      .def("usage", &Accelerator::usage, Released())
      .def(
          "wait",
          [](const Accelerator& self, std::optional<std::uintptr_t> stream) {
            stream ? self.wait(stream_at(*stream)) : self.wait();
          },
          "stream"_a = nb::none(), Released(), "For a stream, or for the whole device.")
      .def(
          "is_idle",
          [](const Accelerator& self, std::uintptr_t stream) {
            return self.is_idle(stream_at(stream));
          },
          "stream"_a = 0, Released())
      .def("__repr__",
           [](const Accelerator& self) { return "<prof.Accelerator " + self.label() + '>'; });
  module.def(
      "load_plugin", [](const std::filesystem::path& path) { load_plugin(path); }, "path"_a,
      Released(), "Adds a device plug-in to the built-in ones.");
}

}  // namespace

void bind_devices(nb::module_& module) {
  bind_accelerator(module);
  nb::class_<SharedTimer>(module, "StreamTimer",
                          "Times pairs of a start and a stop as the device ran them.")
      .def(nb::init<const std::optional<Accelerator>&>(), "device"_a = nb::none(), Released())
      .def(
          "start",
          [](SharedTimer& self, std::uintptr_t stream) {
            self.use([=](StreamTimer& timer) { timer.start(stream_at(stream)); });
          },
          "stream"_a = 0)
      .def("stop", [](SharedTimer& self) { self.use(&StreamTimer::stop); })
      .def(
          "total_ns",
          [](SharedTimer& self) {
            return self.use([](StreamTimer& timer) { return timer.total_ns(); });
          },
          "Waits for the pairs.")
      .def(
          "each_ns",
          [](SharedTimer& self) {
            return self.use([](StreamTimer& timer) { return timer.each_ns(); });
          },
          "Waits for the pairs.")
      .def(
          "reset", [](SharedTimer& self) { self.use(&StreamTimer::reset); },
          "Forgets the pairs, and keeps their events for the next.")
      .def(
          "reserve",
          [](SharedTimer& self, std::size_t pairs) {
            self.use([=](StreamTimer& timer) { timer.reserve(pairs); });
          },
          "pairs"_a)
      .def("__len__", [](SharedTimer& self) { return self.use(&StreamTimer::size); });
}

}  // namespace prof::python
