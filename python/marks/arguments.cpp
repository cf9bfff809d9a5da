#include "python/marks/arguments.hpp"

#include <array>
#include <bit>
#include <string_view>

namespace prof::marks {
namespace {

const char* level_name(unsigned level) {
  constexpr std::array kNames{"default", "operator", "all"};
  return level < kNames.size() ? kNames[level] : nullptr;
}

// `known` has the number of each name, since a dict is quicker than comparing them all.
template <class Choice>
std::optional<Choice> choose(PyObject* name, const char* what, const char* (*name_of)(unsigned)) {
  static PyObject* known = nullptr;
  if (!check_text(name, what)) return std::nullopt;
  if (known == nullptr) {
    Owned numbers(PyDict_New());
    for (unsigned number = 0; numbers && name_of(number) != nullptr; ++number) {
      const Owned value(PyLong_FromUnsignedLong(number));
      if (PyDict_SetItemString(numbers.get(), name_of(number), value.get()) != 0) numbers.reset();
    }
    if (!numbers) return std::nullopt;
    known = numbers.release();
  }
  if (PyObject* number = PyDict_GetItem(known, name))
    return static_cast<Choice>(PyLong_AsLong(number));
  if (const Owned names{PyDict_Keys(known)})
    PyErr_Format(PyExc_ValueError, "%s cannot be %R; it is one of %R", what, name, names.get());
  return std::nullopt;
}

}  // namespace

bool check_count(const char* function, Py_ssize_t given, Py_ssize_t wanted) {
  if (given == wanted) return true;
  PyErr_Format(PyExc_TypeError, "%s() takes %zd positional argument%s, not %zd", function, wanted,
               wanted == 1 ? "" : "s", given);
  return false;
}

bool check_text(PyObject* text, const char* what) {
  if (PyUnicode_Check(text)) return true;
  PyErr_Format(PyExc_TypeError, "%s must be a str, not %s", what, Py_TYPE(text)->tp_name);
  return false;
}

bool Text::encode(PyObject* text) {
  if (!check_text(text, "a name")) return false;
  data_ = PyUnicode_AsUTF8AndSize(text, &size_);
  if (data_ != nullptr) return true;
  // File names can hold lone surrogates.
  PyErr_Clear();
  encoded_.reset(PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace"));
  if (!encoded_) return false;
  data_ = PyBytes_AS_STRING(encoded_.get());
  size_ = PyBytes_GET_SIZE(encoded_.get());
  return true;
}

bool Argument::read(PyObject* key, PyObject* value) {
  if (!key_.read(key)) return false;
  arg_ = {.key = key_.data(), .key_size = key_.size()};
  if (!PyUnicode_Check(value)) {
    if (read_number(value)) return true;
    if ((PyTuple_Check(value) || PyList_Check(value)) && read_integers(value, integers_)) {
      arg_.type = PROF_ARG_INTS;
      arg_.data = integers_.data();
      arg_.size = integers_.size();
      return true;
    }
    if (PyErr_Occurred() != nullptr && PyErr_ExceptionMatches(PyExc_Exception) == 0) return false;
    PyErr_Clear();
    description_.reset(PyObject_Str(value));
    if (!description_) return false;
    value = description_.get();
  }
  if (!text_.read(value)) return false;
  arg_.type = PROF_ARG_STRING;
  arg_.data = text_.data();
  arg_.size = text_.size();
  return true;
}

// NumPy's and PyTorch's scalars are numbers only by their methods.
bool Argument::read_number(PyObject* value) {
  const auto keep = [this](prof_arg_type type, auto number) {
    arg_.type = type;
    arg_.bits = std::bit_cast<std::uint64_t>(number);
    return PyErr_Occurred() == nullptr;
  };
  if (PyBool_Check(value)) return keep(PROF_ARG_BOOL, std::uint64_t{value == Py_True});
  if (PyIndex_Check(value) != 0) {
    if (const Owned integer{PyNumber_Index(value)}) {
      int overflow = 0;
      const long long number = PyLong_AsLongLongAndOverflow(integer.get(), &overflow);
      return overflow == 0 ? keep(PROF_ARG_INT, number)
                           : keep(PROF_ARG_UINT, PyLong_AsUnsignedLongLong(integer.get()));
    }
    if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) return false;
    PyErr_Clear();
  }
  return PyNumber_Check(value) != 0 && keep(PROF_ARG_DOUBLE, PyFloat_AsDouble(value));
}

bool read_integers(PyObject* sequence, std::vector<std::int64_t>& integers) {
  // A copy, since an item's __index__ could change a list.
  const Owned items(PySequence_Tuple(sequence));
  if (!items) return false;
  for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(items.get()); ++index) {
    integers.push_back(PyLong_AsLongLong(PyTuple_GET_ITEM(items.get(), index)));
    if (PyErr_Occurred() != nullptr) return false;
  }
  return true;
}

std::optional<prof_kind> read_kind(PyObject* name) {
  return choose<prof_kind>(name, "kind", prof_kind_name);
}

std::optional<prof_level> read_level(PyObject* name) {
  return choose<prof_level>(name, "level", level_name);
}

}  // namespace prof::marks
