#include "python/native/errors.hpp"

#include <prof/devices.hpp>
#include <prof/file_exists.hpp>

#include <filesystem>

#include "python/native/interpreter.hpp"

namespace prof::python {
namespace {

PyObject* error_type = nullptr;

// Throws again what is not prof's.
void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  const auto raise = [](const std::exception& error) {
    PyErr_SetObject(error_type, to_str(FileExists::explain(error, "replace=True")).ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const Interrupted&) {
    if (PyErr_Occurred() == nullptr) PyErr_SetNone(PyExc_KeyboardInterrupt);
  } catch (const Error& error) {
    raise(error);
  } catch (const DeviceError& error) {
    raise(error);
  } catch (const std::filesystem::filesystem_error& error) {
    raise(error);
  }
}

}  // namespace

void translate_errors() {
  error_type = nb::getattr(nb::module_::import_("prof._error"), "Error").release().ptr();
  nb::register_exception_translator(translate);
}

void raise_current_exception() noexcept try {
  translate(std::current_exception(), nullptr);
} catch (const std::exception& error) {
  PyErr_SetString(PyExc_RuntimeError, error.what());
}

}  // namespace prof::python
