#include "python/marks/scope.hpp"

#include <array>
#include <new>

#include "python/marks/arguments.hpp"
#include "python/marks/open_spans.hpp"

namespace prof::marks {
namespace {

struct Scope {
  PyObject head;
  PyObject* name;
  PyObject* arguments;  // a tuple of each key and its value, or null
  prof_kind kind;
  prof_level level;
  OpenSpans open;
};

PyTypeObject scope_type;
PyTypeObject range_type;

// Most live for one `with`, so the last few are used again.
std::array<Scope*, 16> spares;
std::size_t spare_count = 0;

Scope& scope_of(PyObject* object) { return *reinterpret_cast<Scope*>(object); }

// Takes over `arguments`.
PyObject* make(PyTypeObject* type, PyObject* name, prof_kind kind, prof_level level,
               Owned arguments) {
  Scope* scope = nullptr;
  if (spare_count > 0) {
    scope = spares[--spare_count];
    PyObject_Init(&scope->head, type);
  } else {
    scope = PyObject_GC_New(Scope, type);
    if (scope == nullptr) return nullptr;
  }
  scope->name = Py_NewRef(name);
  scope->arguments = arguments.release();
  scope->kind = kind;
  scope->level = level;
  new (&scope->open) OpenSpans;
  // Nothing else can be part of a cycle.
  if (scope->arguments != nullptr) PyObject_GC_Track(scope);
  return &scope->head;
}

void destroy(PyObject* object) {
  Scope& scope = scope_of(object);
  if (scope.arguments != nullptr) PyObject_GC_UnTrack(object);
  while (!scope.open.empty()) prof_end(scope.open.pop());
  scope.open.~OpenSpans();
  Py_DECREF(scope.name);
  Py_XDECREF(scope.arguments);
  if (spare_count < spares.size()) {
    spares[spare_count++] = &scope;
  } else {
    PyObject_GC_Del(object);
  }
}

int traverse(PyObject* object, visitproc visit, void* arg) {
  Py_VISIT(scope_of(object).arguments);
  return 0;
}

// Calls a function of prof._decorate.
PyObject* call_decorator(const char* function, PyObject* first, PyObject* second) {
  const Owned module(PyImport_ImportModule("prof._decorate"));
  return module ? PyObject_CallMethod(module.get(), function, "OO", first, second) : nullptr;
}

PyObject* make_with_keywords(PyTypeObject* type, PyObject* name, PyObject* const* values,
                             PyObject* keys) {
  std::optional<prof_kind> kind = PROF_KIND_SCOPE;
  std::optional<prof_level> level = PROF_LEVEL_DEFAULT;
  const Py_ssize_t count = PyTuple_GET_SIZE(keys);
  Owned arguments;
  Py_ssize_t filled = 0;
  for (Py_ssize_t index = 0; index < count; ++index) {
    PyObject* key = PyTuple_GET_ITEM(keys, index);
    if (PyUnicode_CompareWithASCIIString(key, "kind") == 0) {
      kind = read_kind(values[index]);
    } else if (PyUnicode_CompareWithASCIIString(key, "level") == 0) {
      level = read_level(values[index]);
    } else {
      if (!arguments) arguments.reset(PyTuple_New(2 * (count - index)));
      if (!arguments) return nullptr;
      PyTuple_SET_ITEM(arguments.get(), filled++, Py_NewRef(key));
      PyTuple_SET_ITEM(arguments.get(), filled++, Py_NewRef(values[index]));
    }
    if (!kind || !level) return nullptr;
  }
  if (arguments) arguments.reset(PyTuple_GetSlice(arguments.get(), 0, filled));
  if (filled > 0 && !arguments) return nullptr;
  return make(type, name, *kind, *level, std::move(arguments));
}

PyObject* construct(PyObject* type, PyObject* const* words, std::size_t flags, PyObject* keys) {
  auto* own_type = reinterpret_cast<PyTypeObject*>(type);
  if (!check_count(own_type->tp_name, PyVectorcall_NARGS(flags), 1)) return nullptr;
  PyObject* name = words[0];
  if (!PyUnicode_Check(name) && keys == nullptr) return call_decorator("by_own_name", type, name);
  if (!check_text(name, "a name")) return nullptr;
  if (keys != nullptr) return make_with_keywords(own_type, name, words + 1, keys);
  return make(own_type, name, PROF_KIND_SCOPE, PROF_LEVEL_DEFAULT, nullptr);
}

PyObject* decorate(PyObject* self, PyObject* words, PyObject* keywords) {
  if (!check_count("a decorator", keywords != nullptr ? 0 : PyTuple_GET_SIZE(words), 1))
    return nullptr;
  return call_decorator("decorate", self, PyTuple_GET_ITEM(words, 0));
}

bool record_argument(prof_token token, PyObject* key, PyObject* value) {
  Argument argument;
  if (!argument.read(key, value)) return false;
  prof_record_arg(token, &argument.get());
  return true;
}

PyObject* enter(PyObject* self, PyObject* /*unused*/) {
  Scope& scope = scope_of(self);
  Text name;
  if (!name.read(scope.name)) return nullptr;
  prof_token token = 0;
  if (Py_IS_TYPE(self, &scope_type)) {
    token = prof_detail_scope(name.data(), name.size(), scope.kind, scope.level);
  } else if (prof_enabled(scope.level) != 0) {
    token = prof_record_range(name.data(), name.size(), scope.kind);
  }
  if (token != 0 && scope.arguments != nullptr) {
    for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(scope.arguments); index += 2) {
      if (record_argument(token, PyTuple_GET_ITEM(scope.arguments, index),
                          PyTuple_GET_ITEM(scope.arguments, index + 1)))
        continue;
      prof_end(token);
      return nullptr;
    }
  }
  scope.open.push(token);
  return Py_NewRef(self);
}

PyObject* end(PyObject* self, PyObject* /*unused*/) {
  prof_end(scope_of(self).open.pop());
  Py_RETURN_NONE;
}

PyObject* leave(PyObject* self, PyObject* const* /*exception*/, Py_ssize_t /*count*/) {
  return end(self, nullptr);
}

PyObject* add_argument(PyObject* self, PyObject* const* words, Py_ssize_t count) {
  if (!check_count("arg", count, 2) || !check_text(words[0], "a key")) return nullptr;
  const prof_token token = scope_of(self).open.peek();
  if (token != 0 && !record_argument(token, words[0], words[1])) return nullptr;
  Py_RETURN_NONE;
}

PyObject* add_input(PyObject* self, PyObject* const* words, Py_ssize_t count) {
  Text name;
  Text dtype;
  std::vector<std::int64_t> shape;
  if (!check_count("input", count, 3) || !name.read(words[0]) || !check_text(words[1], "dtype") ||
      !dtype.read(words[1]) || !read_integers(words[2], shape))
    return nullptr;
  prof_add_input(scope_of(self).open.peek(), name.data(), dtype.data(), shape.data(), shape.size());
  Py_RETURN_NONE;
}

PyObject* as_range(PyObject* self, PyObject* /*unused*/) {
  const Scope& scope = scope_of(self);
  return make(&range_type, scope.name, scope.kind, scope.level, Owned(Py_XNewRef(scope.arguments)));
}

PyObject* describe(PyObject* self) {
  return PyUnicode_FromFormat("%s(%R)", Py_TYPE(self)->tp_name, scope_of(self).name);
}

bool add_type(PyObject* module, PyTypeObject& type, const char* name, const char* doc) {
  static std::array<PyMethodDef, 8> methods{{
      {"__enter__", enter, METH_NOARGS, "__enter__($self, /)\n--\n\n"},
      {"__exit__", as_method(leave), METH_FASTCALL, "__exit__($self, /, *exception)\n--\n\n"},
      {"begin", enter, METH_NOARGS, "begin($self, /)\n--\n\nBegins a span, and returns self."},
      {"end", end, METH_NOARGS, "end($self, /)\n--\n\nEnds the open span, if there is one."},
      {"arg", as_method(add_argument), METH_FASTCALL,
       "arg($self, key, value, /)\n--\n\nGives the open span an argument."},
      {"input", as_method(add_input), METH_FASTCALL,
       "input($self, name, dtype, shape, /)\n--\n\nDescribes an operator's next input."},
      {"_as_range", as_range, METH_NOARGS, nullptr},
  }};
  type = {.ob_base = {PyObject_HEAD_INIT(nullptr) 0},
          .tp_name = name,
          .tp_basicsize = sizeof(Scope),
          .tp_dealloc = destroy,
          .tp_repr = describe,
          .tp_call = decorate,
          .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
          .tp_doc = doc,
          .tp_traverse = traverse,
          .tp_methods = methods.data(),
          .tp_new =
              [](PyTypeObject* own, PyObject* words, PyObject* keywords) {
                return PyVectorcall_Call(reinterpret_cast<PyObject*>(own), words, keywords);
              },
          .tp_vectorcall = construct};
  return PyModule_AddType(module, &type) == 0;
}

}  // namespace

bool add_scope_types(PyObject* module) {
  return add_type(module, scope_type, "prof.scope",
                  "scope(name, /, *, kind='scope', level='default', **args)\n--\n\n"
                  "Times a `with` block, or each call of a function that it decorates. It nests in "
                  "the scope that is open on its thread.") &&
         add_type(module, range_type, "prof.range",
                  "range(name, /, *, kind='scope', level='default', **args)\n--\n\n"
                  "As a scope, for work that waits or moves between threads. It nests in nothing.");
}

}  // namespace prof::marks
