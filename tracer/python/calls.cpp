#include "tracer/python/calls.hpp"

#include <prof/prof.h>

#include <algorithm>
#include <vector>

#include "tracer/python/frames.hpp"
#include "tracer/python/per_thread.hpp"
#include "tracer/wire/hash.hpp"
#include "tracer/wire/python_calls.hpp"

namespace prof::python::calls {
namespace {

// As PyTrace_CALL and the others.
enum Event : int { Call = 0, Return = 3, NativeCall = 4, NativeException = 5, NativeReturn = 6 };

struct Open {
  const void* function;
  prof_token token;
};

struct Thread {
  std::vector<Open> open;
  std::string name;  // of the latest description
};

// A built-in function, or a method of a built-in type.
struct Native {
  const PyMethodDef* method = nullptr;
  PyObject* module = nullptr;  // its name, or else
  const void* type = nullptr;
};

// These fields are public, though not in the stable ABI.
Native native_of(PyObject* callable) {
  if (Py_TYPE(callable) == &PyMethod_Type) callable = field<PyObject*>(callable, 16);  // im_func
  if (Py_TYPE(callable) == &PyMethodDescr_Type) {
    return {.method = field<const PyMethodDef*>(callable, 40),  // d_method
            .type = field<const void*>(callable, 16)};          // d_type
  }
  if (!PyCFunction_Check(callable)) return {};
  Native native{.method = field<const PyMethodDef*>(callable, 16)};  // m_ml
  auto* const self = field<PyObject*>(callable, 24);                 // m_self
  auto* const module = field<PyObject*>(callable, 32);               // m_module
  if (module != nullptr && PyUnicode_Check(module)) {
    native.module = module;
  } else if (self != nullptr) {
    native.type = PyType_Check(self) ? static_cast<const void*>(self) : Py_TYPE(self);
  }
  return native;
}

wire::Description named(std::string name) {
  return {.name = per_thread<Thread>()->name = std::move(name), .kind = PROF_KIND_PYTHON};
}

// As in "load (data/reader.py:12)".
wire::Description describe_code(const void* code) {
  const Line line = frames.first_line_of(code);
  const std::size_t slash = line.file.rfind('/');
  const std::size_t start = slash + 1 > 1 ? line.file.rfind('/', slash - 1) + 1 : 0;
  return named(line.function + " (" + line.file.substr(start) + ':' + std::to_string(line.number) +
               ')');
}

// As in "math.sqrt" or "list.append".
wire::Description describe_native(const void* context) {
  const Native& native = *static_cast<const Native*>(context);
  std::string owner;
  if (native.module != nullptr) owner = text_of(native.module) + '.';
  if (native.type != nullptr)
    owner = std::string(field<const char*>(native.type, 24)) + '.';  // tp_name
  return named(owner + native.method->ml_name);
}

void begin(const void* function, std::uint64_t hash, wire::Describe describe,
           const void* context) noexcept {
  Thread* const thread = per_thread<Thread>();
  if (thread == nullptr) return;
  try {
    // Also in a pause, or its end would be taken for that of an outer call of the same function.
    prof_token& token = thread->open.emplace_back(function, 0).token;
    if (prof_enabled(PROF_LEVEL_DEFAULT) != 0)
      token = prof_detail_described_scope(hash, describe, context);
  } catch (const std::bad_alloc&) {
    return;
  }
}

void end_down_to(std::vector<Open>& open, std::size_t depth) {
  for (; open.size() > depth; open.pop_back()) prof_end(open.back().token);
}

// It may have begun before the hooks were in. The ends of those above it were missed, as while
// another tool had the hooks.
void end(const void* function) {
  Thread* const thread = per_thread<Thread>();
  if (thread == nullptr) return;
  std::vector<Open>& open = thread->open;
  const auto found = std::ranges::find(open.rbegin(), open.rend(), function, &Open::function);
  if (found != open.rend()) end_down_to(open, static_cast<std::size_t>(open.rend() - found) - 1);
}

void enter(const void* code) { begin(code, frames.id_of_code(code), describe_code, code); }

void enter(const Native& native) {
  if (native.method == nullptr) return;
  // A binding's methods can be freed, and their addresses used again.
  const std::uint64_t place = reinterpret_cast<std::uintptr_t>(native.method) ^
                              reinterpret_cast<std::uintptr_t>(native.type) << 16;
  begin(native.method,
        XXH3_64bits_withSeed(native.method->ml_name, std::strlen(native.method->ml_name), place),
        describe_native, &native);
}

void leave(const Native& native) {
  if (native.method != nullptr) end(native.method);
}

// Under the GIL. A thread's hook can be taken out only by that thread.
bool is_hooked = false;

int on_event(PyObject* /*self*/, PyFrameObject* frame, int event, PyObject* callable) {
  if (!is_hooked) [[unlikely]] {
    PyEval_SetProfile(nullptr, nullptr);
    end_all(nullptr, nullptr, 0);
  } else if (event == Call || event == Return) {
    const Owned code(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
    event == Call ? enter(code.get()) : end(code.get());
  } else if (event == NativeCall) {
    enter(native_of(callable));
  } else if (event == NativeReturn || event == NativeException) {
    leave(native_of(callable));
  }
  return 0;
}

}  // namespace

PyObject* on_enter(PyObject* /*self*/, PyObject* const* args, Py_ssize_t count) {
  if (count > 0 && Py_TYPE(args[0]) == &PyCode_Type) enter(args[0]);
  return none();
}

PyObject* on_leave(PyObject* /*self*/, PyObject* const* args, Py_ssize_t count) {
  if (count > 0) end(args[0]);
  return none();
}

PyObject* on_call(PyObject* /*self*/, PyObject* const* args, Py_ssize_t count) {
  if (count > 2) enter(native_of(args[2]));
  return none();
}

PyObject* on_native_return(PyObject* /*self*/, PyObject* const* args, Py_ssize_t count) {
  if (count > 2) leave(native_of(args[2]));
  return none();
}

PyObject* on_first_event(PyObject* self, PyObject* const* args, Py_ssize_t count) {
  // sys.getprofile() gives this back, so a tool that puts its own in for a while can restore ours.
  const Owned bootstrap(PyObject_GetAttrString(self, "on_first_event"));
  if (!bootstrap) return nullptr;
  is_hooked = true;
  PyEval_SetProfile(on_event, bootstrap.get());
  if (PyObject* replacer = PySys_GetObject("setprofile")) leave(native_of(replacer));
  if (count != 3 || !PyUnicode_Check(args[1]) ||
      args[0] != reinterpret_cast<PyObject*>(PyEval_GetFrame()))
    return none();
  for (const auto& [name, event] :
       {std::pair("call", Call), {"return", Return}, {"c_call", NativeCall}}) {
    if (PyUnicode_CompareWithASCIIString(args[1], name) == 0)
      on_event(self, PyEval_GetFrame(), event, args[2]);
  }
  return none();
}

PyObject* end_all(PyObject* /*self*/, PyObject* const* /*args*/, Py_ssize_t /*count*/) {
  is_hooked = false;
  if (Thread* const thread = per_thread<Thread>()) end_down_to(thread->open, 0);
  return none();
}

}  // namespace prof::python::calls
