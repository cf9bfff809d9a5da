// Living beside the interpreter: its lock, its signals and its exit.
#pragma once

#include <nanobind/nanobind.h>
#include <prof/model.hpp>

#include <exception>
#include <string_view>

namespace prof::python {

namespace nb = nanobind;

// Gives up the GIL for its lifetime, if this thread has it.
class WithoutGil {
 public:
  WithoutGil();
  ~WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  PyThreadState* thread_;
};

// Takes it, on any thread.
class WithGil {
 public:
  WithGil();
  ~WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;

 private:
  PyGILState_STATE state_;
};

// A signal's handler has raised an exception, which is set on this thread.
class Interrupted : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "interrupted by a signal"; }
};

// Call it often in long work. On the main thread it runs the handlers, and may throw Interrupted.
void check_signals();
Progress interruptible();

// For an Interrupted that ended in another library's hands: raises it once Python runs again.
void raise_interruption_later();

// With U+FFFD for what is not UTF-8.
nb::str to_str(std::string_view text);

}  // namespace prof::python
