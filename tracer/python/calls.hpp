// A span for each call of a Python function, and of a built-in one from Python.
#pragma once

#include "tracer/python/cpython.hpp"

namespace prof::python::calls {

// For sys.monitoring, from 3.12.
PyObject* on_enter(PyObject* self, PyObject* const* args, Py_ssize_t count);
PyObject* on_leave(PyObject* self, PyObject* const* args, Py_ssize_t count);
PyObject* on_call(PyObject* self, PyObject* const* args, Py_ssize_t count);
PyObject* on_native_return(PyObject* self, PyObject* const* args, Py_ssize_t count);

// For sys.setprofile() and threading.setprofile(), before that. At its first event it puts a native
// hook in its own place.
PyObject* on_first_event(PyObject* self, PyObject* const* args, Py_ssize_t count);

// Ends the calling thread's spans, which no event will end now.
PyObject* end_all(PyObject* self, PyObject* const* args, Py_ssize_t count);

}  // namespace prof::python::calls
