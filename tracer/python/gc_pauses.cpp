#include "tracer/python/gc_pauses.hpp"

#include <prof/prof.h>

#include <utility>

namespace prof::python {
namespace {

void copy_arg(prof_token token, PyObject* info, const char* key) {
  if (PyObject* value = PyDict_GetItemString(info, key); value != nullptr && PyLong_Check(value))
    prof_set_arg(token, prof_int(key, PyLong_AsLongLong(value)));
}

}  // namespace

PyObject* on_collection(PyObject* /*self*/, PyObject* const* args, Py_ssize_t count) {
  // One collection runs at a time, and on one thread.
  static prof_token pause = 0;
  if (count != 2 || !PyUnicode_Check(args[0]) || !PyDict_Check(args[1])) return none();
  if (PyUnicode_CompareWithASCIIString(args[0], "start") == 0) {
    pause =
        prof_scope_begin("garbage collection", PROF_KIND_GARBAGE_COLLECTION, PROF_LEVEL_DEFAULT);
  } else if (pause != 0) {
    copy_arg(pause, args[1], "generation");
    copy_arg(pause, args[1], "collected");
    prof_end(std::exchange(pause, 0));
  }
  return none();
}

}  // namespace prof::python
