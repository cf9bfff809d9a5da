// _prof_agent.native: the part of the agent that is C++. native.pyi describes it.
#include "tracer/python/cpython.hpp"
// Python.h has to come first.
#include <dlfcn.h>
#include <prof/prof.h>

#include "memstats/torch/cuda_host.hpp"
#include "tracer/python/calls.hpp"
#include "tracer/python/gc_pauses.hpp"
#include "tracer/python/stack_sender.hpp"
#include "tracer/torch/cpu_memory.hpp"
#include "tracer/torch/operators.hpp"
#include "tracer/wire/python_calls.hpp"

namespace prof::python {
namespace {

PyObject* start_frames(PyObject* /*self*/, PyObject* minor_version) {
  return PyBool_FromLong(frames.start(static_cast<int>(PyLong_AsLong(minor_version))) ? 1 : 0);
}

PyObject* stop_frames(PyObject* /*self*/, PyObject* /*nothing*/) {
  // The exit of any other interpreter is not the end of the process.
  if (PyInterpreterState_GetID(PyInterpreterState_Get()) == 0) frames.stop();
  return none();
}

PyObject* send_stack(PyObject* /*self*/, PyObject* /*nothing*/) {
  send_stack_for_block();
  return none();
}

PyObject* warn(PyObject* /*self*/, PyObject* message) {
  const std::string text = text_of(message);
  if (PyErr_Occurred() != nullptr) return nullptr;
  prof_detail_device_record(wire::Type::Warning, nullptr, text.data(), text.size());
  return none();
}

template <prof_kind kKind>
PyObject* begin(PyObject* /*self*/, PyObject* name) {
  const std::string text = text_of(name);
  if (PyErr_Occurred() != nullptr) return nullptr;
  return PyLong_FromUnsignedLongLong(prof_scope_begin(text.c_str(), kKind, PROF_LEVEL_DEFAULT));
}

PyObject* end(PyObject* /*self*/, PyObject* token) {
  const prof_token number = PyLong_AsUnsignedLongLong(token);
  if (PyErr_Occurred() != nullptr) return nullptr;
  prof_end(number);
  return none();
}

PyObject* unless_failed(const char* problem) {
  return problem != nullptr ? PyErr_Format(PyExc_OSError, "%s", problem) : none();
}

// Null, with an exception set, if it does not load.
template <class Function>
Function* entry_of(PyObject* shim, const char* name) {
  const char* path = PyBytes_AsString(shim);
  if (path == nullptr) return nullptr;
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, name) : nullptr;
  if (entry == nullptr) unless_failed(dlerror());
  return reinterpret_cast<Function*>(entry);
}

decltype(&prof_torch_observe) observe = nullptr;

PyObject* attach_operators(PyObject* /*self*/, PyObject* shim) {
  observe = entry_of<decltype(prof_torch_observe)>(shim, "prof_torch_observe");
  if (observe == nullptr) return nullptr;
  observe(&torch::kOperatorsHost);
  return none();
}

PyObject* detach_operators(PyObject* /*self*/, PyObject* /*nothing*/) {
  if (observe != nullptr) observe(nullptr);
  return none();
}

PyObject* attach_cpu_memory(PyObject* /*self*/, PyObject* /*nothing*/) {
  return unless_failed(torch::attach_cpu_memory());
}

// PyTorch cannot let go of a tracker, so there is one for the life of the process.
PyObject* attach_cuda_memory(PyObject* /*self*/, PyObject* shim) {
  static bool is_attached = false;
  if (is_attached) return none();
  auto* const attach = entry_of<decltype(prof_torch_attach_cuda)>(shim, "prof_torch_attach_cuda");
  if (attach == nullptr) return nullptr;
  // It takes the allocator's locks, under which other threads may wait for the GIL.
  is_attached = true;
  PyThreadState* const state = PyEval_SaveThread();
  const char* problem = attach(memstats::torch::cuda_host(send_stack_for_block));
  PyEval_RestoreThread(state);
  return unless_failed(problem);
}

}  // namespace
}  // namespace prof::python

PyMODINIT_FUNC PyInit_native() {  // NOLINT(*-identifier-naming)
  using namespace prof::python;
  static std::array methods{
      PyMethodDef{"start_frames", start_frames, METH_O, nullptr},
      PyMethodDef{"stop_frames", stop_frames, METH_NOARGS, nullptr},
      PyMethodDef{"send_stack", send_stack, METH_NOARGS, nullptr},
      PyMethodDef{"warn", warn, METH_O, nullptr},
      PyMethodDef{"begin_overhead", begin<PROF_KIND_OVERHEAD>, METH_O, nullptr},
      PyMethodDef{"begin_scope", begin<PROF_KIND_SCOPE>, METH_O, nullptr},
      PyMethodDef{"end", end, METH_O, nullptr},
      PyMethodDef{"attach_operators", attach_operators, METH_O, nullptr},
      PyMethodDef{"detach_operators", detach_operators, METH_NOARGS, nullptr},
      PyMethodDef{"attach_cpu_memory", attach_cpu_memory, METH_NOARGS, nullptr},
      PyMethodDef{"attach_cuda_memory", attach_cuda_memory, METH_O, nullptr},
      method("on_collection", on_collection),
      method("on_enter", calls::on_enter),
      method("on_leave", calls::on_leave),
      method("on_call", calls::on_call),
      method("on_native_return", calls::on_native_return),
      method("on_first_event", calls::on_first_event),
      method("end_calls", calls::end_all),
      PyMethodDef{}};
  static PyModuleDef module{PyModuleDef_HEAD_INIT, "_prof_agent.native", nullptr, -1,
                            methods.data()};
  return PyModule_Create(&module);
}
