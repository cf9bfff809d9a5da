// CPython's stable ABI, and the few functions and fields beyond it that every release has.
#pragma once

#define Py_LIMITED_API 0x030a0000  // NOLINT(*-identifier-naming)
#include <Python.h>

#include <cstddef>
#include <cstring>
#include <memory>
#include <string>

// NOLINTBEGIN(*-identifier-naming)
extern "C" {
PyAPI_FUNC(int) PyCode_Addr2Line(PyCodeObject* code, int byte_offset);
PyAPI_FUNC(void)
    PyEval_SetProfile(int (*hook)(PyObject*, PyFrameObject*, int, PyObject*), PyObject* object);
PyAPI_DATA(PyTypeObject) PyCode_Type;
PyAPI_DATA(PyTypeObject) PyMethod_Type;
}
// NOLINTEND(*-identifier-naming)

namespace prof::python {

template <class Value>
Value field(const void* object, std::size_t offset) {
  Value value;
  std::memcpy(&value, static_cast<const char*>(object) + offset,
              sizeof(Value));  // NOLINT(*-sizeof-expression)
  return value;
}

struct Release {
  void operator()(PyObject* object) const { Py_DecRef(object); }
};
using Owned = std::unique_ptr<PyObject, Release>;

inline PyObject* none() { return Py_NewRef(Py_None); }

using FastCall = PyObject* (*)(PyObject * self, PyObject* const* args, Py_ssize_t count);
inline PyMethodDef method(const char* name, FastCall function) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(function)), METH_FASTCALL,
          nullptr};
}

// As UTF-8. It needs no GIL, and leaves the string as it was.
std::string text_of(PyObject* string);

}  // namespace prof::python
