#include "tracer/python/cpython.hpp"

#include <array>

namespace prof::python {

std::string text_of(PyObject* string) {
  constexpr std::array<unsigned, 4> kLeads{0x00, 0xc0, 0xe0, 0xf0};
  std::string text;
  for (Py_ssize_t index = 0, size = PyUnicode_GetLength(string); index < size; ++index) {
    const Py_UCS4 letter = PyUnicode_ReadChar(string, index);
    unsigned more = 0;
    for (const Py_UCS4 limit : {0x80U, 0x800U, 0x10000U}) more += letter >= limit ? 1 : 0;
    text += static_cast<char>(kLeads[more] | letter >> 6 * more);
    while (more-- > 0) text += static_cast<char>(0x80 | (letter >> 6 * more & 0x3f));
  }
  return text;
}

}  // namespace prof::python
