#pragma once

#include "tracer/python/cpython.hpp"

namespace prof::python {

// For gc.callbacks.
PyObject* on_collection(PyObject* self, PyObject* const* args, Py_ssize_t count);

}  // namespace prof::python
