#pragma once

#include <Python.h>

namespace prof::marks {

// Adds the types `scope` and `range`. Returns false with an exception set.
bool add_scope_types(PyObject* module);

}  // namespace prof::marks
