// The parts of prof._native.
#pragma once

#include <nanobind/nanobind.h>

namespace prof::python {

void bind_devices(nanobind::module_& module);
void bind_memory(nanobind::module_& module);
void bind_metrics(nanobind::module_& module);
void bind_nodes(nanobind::module_& module);
void bind_profiler(nanobind::module_& module);
void bind_query(nanobind::module_& module);
void bind_trace(nanobind::module_& module);

// A __repr__ with every property.
nanobind::str describe_fields(nanobind::handle self);

}  // namespace prof::python

// The arguments of def_ro() for a member of the struct `Bound`.
#define PROF_FIELD(name) #name, &Bound::name  // NOLINT(bugprone-macro-parentheses)
