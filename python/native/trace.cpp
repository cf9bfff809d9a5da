#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <prof/export.hpp>
#include <prof/kernel_groups.hpp>

#include "python/native/bindings.hpp"
#include "python/native/shared_trace.hpp"

namespace prof::python {

void bind_trace(nb::module_& module) {
  using namespace nb::literals;
  using std::filesystem::path;

  nb::enum_<Stacks>(module, "Stacks")
      .value("samples", Stacks::Samples)
      .value("spans", Stacks::Spans)
      .value("peak", Stacks::Peak)
      .value("leaked", Stacks::Leaked)
      .value("allocated", Stacks::Allocated);

  nb::class_<SharedTrace>(module, "Trace")
      .def_static(
          "open",
          [](const path& file) {
            const WithoutGil released;
            return SharedTrace{Trace::open(file, interruptible())};
          },
          "path"_a)
      .def_prop_ro("path", [](const SharedTrace& self) { return self.trace.path(); })
      .def_prop_ro("extent",
                   [](const SharedTrace& self) {
                     return std::pair(self.trace.extent().start_ns, self.trace.extent().end_ns);
                   })
      .def(
          "window",
          [](const SharedTrace& self, std::optional<std::int64_t> start,
             std::optional<std::int64_t> end) {
            const TimeRange all;
            return SharedTrace{
                self.trace.window({start.value_or(all.start_ns), end.value_or(all.end_ns)}),
                self.lock};
          },
          "start_ns"_a, "end_ns"_a)
      .def("check",
           [](const SharedTrace& self) {
             self.without_gil([&] { self.trace.check(interruptible()); });
           })
      .def(
          "export",
          [](const SharedTrace& self, const path& file, bool replace, std::optional<Stacks> stacks,
             std::optional<std::string> allocator) {
            const ExportOptions options{replace, interruptible(), stacks, std::move(allocator)};
            self.without_gil([&] { export_trace(self.trace, file, options); });
          },
          "path"_a, "replace"_a, "stacks"_a, "allocator"_a)
      .def(
          "export_artifacts",
          [](const SharedTrace& self, const path& folder, bool replace) {
            return self.without_gil([&] { return export_artifacts(self.trace, folder, replace); });
          },
          "folder"_a, "replace"_a);
}

}  // namespace prof::python
