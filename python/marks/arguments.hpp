// Python's values as the recorder's. What returns false has set an exception.
#pragma once

#include <Python.h>
#include <prof/prof.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

namespace prof::marks {

struct Release {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Owned = std::unique_ptr<PyObject, Release>;

// The method table has one type for every convention.
template <class Function>
PyCFunction as_method(Function* function) noexcept {
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function));
}

bool check_count(const char* function, Py_ssize_t given, Py_ssize_t wanted);
bool check_text(PyObject* text, const char* what);

// The UTF-8 of a str, which must outlive it.
class Text {
 public:
  bool read(PyObject* text) {
    if (!PyUnicode_Check(text) || !PyUnicode_IS_COMPACT_ASCII(text)) return encode(text);
    data_ = static_cast<const char*>(PyUnicode_DATA(text));
    size_ = PyUnicode_GET_LENGTH(text);
    return true;
  }
  [[nodiscard]] const char* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(size_); }

 private:
  bool encode(PyObject* text);

  const char* data_ = nullptr;
  Py_ssize_t size_ = 0;
  Owned encoded_;
};

// A bool, a number, text or a list of integers is kept as it is, and anything else as its str().
class Argument {
 public:
  bool read(PyObject* key, PyObject* value);
  [[nodiscard]] const prof_arg& get() const { return arg_; }

 private:
  bool read_number(PyObject* value);

  prof_arg arg_{};
  Text key_;
  Text text_;
  Owned description_;
  std::vector<std::int64_t> integers_;
};

bool read_integers(PyObject* sequence, std::vector<std::int64_t>& integers);

// By their names in reports.
std::optional<prof_kind> read_kind(PyObject* name);
std::optional<prof_level> read_level(PyObject* name);

}  // namespace prof::marks
