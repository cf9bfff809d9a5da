// prof._native: everything but the marks. It is loaded at first use, with the collector.
#include "python/native/bindings.hpp"
#include "python/native/errors.hpp"

namespace nb = nanobind;

nb::str prof::python::describe_fields(nb::handle self) {
  nb::list fields;
  for (const nb::handle name : self.type().attr("__dict__")) {
    if (nb::hasattr(self.type().attr(name), "fget"))
      fields.append(nb::str("{}={!r}").format(name, self.attr(name)));
  }
  return nb::str("{}({})").format(self.type().attr("__name__"), nb::str(", ").attr("join")(fields));
}

NB_MODULE(_native, module) {  // NOLINT
  using namespace prof::python;
  // Daemon threads and metrics hold objects to the end, and rightly.
  nb::set_leak_warnings(false);
  translate_errors();
  bind_trace(module);
  bind_query(module);
  bind_nodes(module);
  bind_profiler(module);
  bind_memory(module);
  bind_metrics(module);
  bind_devices(module);
}
