// prof._marks: the calls that sit in a program's loops, on CPython's own API.
#include <Python.h>

#include <array>

#include "python/marks/arguments.hpp"
#include "python/marks/scope.hpp"

namespace prof::marks {
namespace {

// A thread that gives up the GIL can wait 5 ms to get it back, so a step does that only if it must.
bool steps_may_wait = false;

PyObject* set_steps_may_wait(PyObject* /*module*/, PyObject* may_wait) {
  steps_may_wait = may_wait == Py_True;
  Py_RETURN_NONE;
}

PyObject* step(PyObject* /*module*/, PyObject* /*unused*/) {
  if (steps_may_wait) {
    PyThreadState* thread = PyEval_SaveThread();
    prof_step();
    PyEval_RestoreThread(thread);
  } else {
    prof_step();
  }
  Py_RETURN_NONE;
}

PyObject* counter(PyObject* /*module*/, PyObject* const* words, Py_ssize_t count) {
  Text name;
  if (!check_count("counter", count, 2) || !name.read(words[0])) return nullptr;
  // Reading a tensor's value waits for its device, which is not worth it with no recording.
  if (prof_enabled(PROF_LEVEL_DEFAULT) == 0 && PyNumber_Check(words[1]) != 0) Py_RETURN_NONE;
  const double value = PyFloat_AsDouble(words[1]);
  if (value == -1 && PyErr_Occurred() != nullptr) return nullptr;
  prof_record_counter(name.data(), name.size(), value);
  Py_RETURN_NONE;
}

PyObject* instant(PyObject* /*module*/, PyObject* const* words, Py_ssize_t count, PyObject* keys) {
  Text name;
  if (!check_count("instant", count, 1) || !name.read(words[0])) return nullptr;
  if (prof_enabled(PROF_LEVEL_DEFAULT) == 0) Py_RETURN_NONE;
  std::vector<Argument> arguments(
      static_cast<std::size_t>(keys != nullptr ? PyTuple_GET_SIZE(keys) : 0));
  std::vector<prof_arg> args;
  args.reserve(arguments.size());
  for (Py_ssize_t index = 0; keys != nullptr && index < std::ssize(arguments); ++index) {
    Argument& argument = arguments[args.size()];
    if (!argument.read(PyTuple_GET_ITEM(keys, index), words[1 + index])) return nullptr;
    args.push_back(argument.get());
  }
  prof_record_instant(name.data(), name.size(), args.data(), args.size());
  Py_RETURN_NONE;
}

PyObject* enabled(PyObject* /*module*/, PyObject* const* words, Py_ssize_t count) {
  if (count != 0 && !check_count("enabled", count, 1)) return nullptr;
  const std::optional<prof_level> level = count == 0 ? PROF_LEVEL_DEFAULT : read_level(words[0]);
  return level ? PyBool_FromLong(prof_enabled(*level)) : nullptr;
}

template <void (*kCall)(const char*)>
PyObject* with_text(PyObject* /*module*/, PyObject* word) {
  Text text;
  if (!text.read(word)) return nullptr;
  kCall(text.data());
  Py_RETURN_NONE;
}

template <void (*kCall)()>
PyObject* with_nothing(PyObject* /*module*/, PyObject* /*unused*/) {
  kCall();
  Py_RETURN_NONE;
}

PyObject* make_module() {
  static std::array<PyMethodDef, 10> functions{{
      {"step", step, METH_NOARGS, "step($module, /)\n--\n\nEnds one step and begins the next."},
      {"counter", as_method(counter), METH_FASTCALL,
       "counter($module, name, value, /)\n--\n\nRecords a counter's value."},
      {"instant", as_method(instant), METH_FASTCALL | METH_KEYWORDS,
       "instant($module, name, /, **args)\n--\n\nMarks a moment."},
      {"enabled", as_method(enabled), METH_FASTCALL,
       "enabled($module, level='default', /)\n--\n\nWhether spans of this level are recorded now."},
      {"thread_name", with_text<prof_thread_name>, METH_O,
       "thread_name($module, name, /)\n--\n\nNames the calling thread."},
      {"trigger", with_text<prof_trigger>, METH_O,
       "trigger($module, reason, /)\n--\n\nSaves the time around now, with keep_last."},
      {"pause", with_nothing<prof_pause>, METH_NOARGS,
       "pause($module, /)\n--\n\nStops recording this process, under `prof run --paused`."},
      {"resume", with_nothing<prof_resume>, METH_NOARGS,
       "resume($module, /)\n--\n\nRecords this process, under `prof run --paused`."},
      {"_set_steps_may_wait", set_steps_may_wait, METH_O, nullptr},
  }};
  static PyModuleDef definition{.m_base = PyModuleDef_HEAD_INIT,
                                .m_name = "prof._marks",
                                .m_size = -1,
                                .m_methods = functions.data()};
  Owned module(PyModule_Create(&definition));
  if (!module || !add_scope_types(module.get()) ||
      PyModule_AddStringConstant(module.get(), "__version__", PROF_VERSION) != 0)
    return nullptr;
  return module.release();
}

}  // namespace
}  // namespace prof::marks

// NOLINTNEXTLINE(*-identifier-naming, *-reserved-identifier): CPython looks for this name.
PyMODINIT_FUNC PyInit__marks() { return prof::marks::make_module(); }
