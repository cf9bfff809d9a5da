#include <nanobind/stl/chrono.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>
#include <prof/profiler.hpp>

#include "python/native/bindings.hpp"
#include "python/native/shared_trace.hpp"

namespace prof::python {
namespace {

// Every call gives up the GIL: each takes a lock that stop() holds while the callback runs.
class PythonProfiler {
 public:
  PythonProfiler(ProfilerOptions options, bool has_callback) {
    if (has_callback) options.on_result = [this](const Trace& trace) { deliver(trace); };
    profiler_ = std::make_unique<Profiler>(std::move(options));
  }
  ~PythonProfiler() {
    const WithoutGil released;
    profiler_.reset();
  }
  PythonProfiler(const PythonProfiler&) = delete;
  PythonProfiler& operator=(const PythonProfiler&) = delete;

  Profiler& get() { return *profiler_; }

 private:
  // The callback is an attribute, where the garbage collector can see it.
  void deliver(const Trace& trace) {
    if (!nb::is_alive() || Py_IsInitialized() == 0) return;
    const WithGil gil;
    if (const nb::object self = nb::find(*this); self.is_valid())
      self.attr("on_result")(SharedTrace{trace});
  }

  std::unique_ptr<Profiler> profiler_;
};

}  // namespace

void bind_profiler(nb::module_& module) {
  using namespace nb::literals;
  using std::filesystem::path;
  using Released = nb::call_guard<WithoutGil>;

  nb::enum_<Level>(module, "Level")
      .value("default", Level::Default)
      .value("operator", Level::Operator)
      .value("all", Level::All);

  using Bound = Schedule;
  using Steps = std::uint64_t;
  nb::class_<Schedule>(module, "Schedule",
                       "After `skip` steps it goes round closed, warm-up and record, `repeat` "
                       "times or with 0 for ever. Each round is a recording of its own.")
      .def(nb::init<Steps, Steps, Steps, Steps, Steps>(), nb::kw_only(), "skip"_a = 0,
           "closed"_a = 0, "warm_up"_a = 0, "record"_a = 1, "repeat"_a = 0)
      .def_ro(PROF_FIELD(skip))
      .def_ro(PROF_FIELD(closed))
      .def_ro(PROF_FIELD(warm_up))
      .def_ro(PROF_FIELD(record))
      .def_ro(PROF_FIELD(repeat));

  nb::class_<PythonProfiler>(module, "Profiler", nb::dynamic_attr())
      .def(
          "__init__",
          [](PythonProfiler* self, std::optional<path> output, Level level, bool replace, bool host,
             bool devices, bool memory, bool details, std::vector<path> plugins,
             std::chrono::milliseconds device_timeout, std::uint64_t keep_last,
             std::chrono::nanoseconds slow_step, std::uint32_t max_windows,
             std::optional<Schedule> schedule, bool has_callback) {
            new (self) PythonProfiler(
                {std::move(output).value_or(path()), level, replace, host, devices, memory, details,
                 std::move(plugins), device_timeout, keep_last, slow_step, max_windows, schedule},
                has_callback);
          },
          nb::kw_only(), "output"_a, "level"_a, "replace"_a, "host"_a, "devices"_a, "memory"_a,
          "details"_a, "plugins"_a, "device_timeout"_a, "keep_last"_a, "slow_step"_a,
          "max_windows"_a, "schedule"_a, "has_callback"_a)
      .def(
          "prepare", [](PythonProfiler& self) { self.get().prepare(); }, Released())
      .def(
          "start", [](PythonProfiler& self) { self.get().start(); }, Released())
      .def(
          "stop", [](PythonProfiler& self) { return SharedTrace{self.get().stop()}; }, Released())
      .def(
          "reset", [](PythonProfiler& self) { self.get().reset(); }, Released())
      .def_prop_ro("active", [](PythonProfiler& self) { return self.get().active(); });
}

}  // namespace prof::python
