#include "python/native/interpreter.hpp"

#include <unistd.h>

#include <chrono>
#include <memory>

namespace prof::python {
namespace {

bool has_gil() {
#if PY_VERSION_HEX >= 0x030D0000
  const PyThreadState* holder = PyThreadState_GetUnchecked();
#else
  const PyThreadState* holder = _PyThreadState_UncheckedGet();
#endif
  return holder != nullptr && holder == PyGILState_GetThisThreadState();
}

bool is_main_thread() { return gettid() == getpid(); }

// Before 3.14, Python ends a thread that wants the GIL during its exit by unwinding it, which
// aborts the process at the first noexcept frame. This stops it here instead, as 3.14 does.
template <class Take>
[[gnu::noipa]] void take_gil_or_hang(Take take) {
  struct Trap {
    bool is_set = true;
    ~Trap() {
      while (is_set) pause();  // NOLINT(bugprone-infinite-loop)
    }
  } trap;
  take();
  trap.is_set = false;
}

}  // namespace

WithoutGil::WithoutGil() : thread_(has_gil() ? PyEval_SaveThread() : nullptr) {}

WithoutGil::~WithoutGil() {
  if (thread_ != nullptr) take_gil_or_hang([this] { PyEval_RestoreThread(thread_); });
}

WithGil::WithGil() {
  take_gil_or_hang([this] { state_ = PyGILState_Ensure(); });
}

WithGil::~WithGil() { PyGILState_Release(state_); }

void check_signals() {
  // Seldom, since the GIL can take 5 ms to come.
  constexpr std::chrono::milliseconds kInterval{50};
  thread_local std::chrono::steady_clock::time_point next;
  const auto now = std::chrono::steady_clock::now();
  if (now < next) return;
  next = now + kInterval;
  if (!is_main_thread()) return;
  const WithGil gil;
  if (PyErr_CheckSignals() != 0) throw Interrupted();
}

Progress interruptible() {
  return [](std::int64_t /*done*/, std::int64_t /*total*/) { check_signals(); };
}

void raise_interruption_later() {
  if (!is_main_thread()) return;
  const WithGil gil;
  if (PyErr_Occurred() == nullptr) return;
  const auto raise = [](void* kept) {
    std::unique_ptr<nb::python_error>(static_cast<nb::python_error*>(kept))->restore();
    return -1;
  };
  auto* error = new nb::python_error();
  if (Py_AddPendingCall(raise, error) != 0) delete error;
}

nb::str to_str(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

}  // namespace prof::python
