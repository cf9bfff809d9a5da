#pragma once

namespace prof::python {

// Makes prof's exceptions Python's, as they leave a bound function.
void translate_errors();

// The same for code that nanobind does not wrap. Call it while handling one.
void raise_current_exception() noexcept;

}  // namespace prof::python
