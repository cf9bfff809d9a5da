// What the built-in plug-ins share. They reach prof through <prof/plugin.h> alone.
#pragma once

#include <dlfcn.h>
#include <prof/plugin.h>

#include <cstdint>
#include <ctime>
#include <stdexcept>
#include <string>
#include <string_view>

namespace prof::backend {

// Inside a plug-in failures are exceptions. At its edge they become kFailed and a text.
using Failure = std::runtime_error;
constexpr prof_status kFailed = -1;

inline std::string& last_failure() {
  // Never destroyed: failures happen during exit too.
  static thread_local auto* const text = new std::string;
  return *text;
}

inline const char* status_text(prof_status /*status*/) { return last_failure().c_str(); }

template <auto Function>
struct Guarded;

template <class... Args, void (*Function)(Args...)>
struct Guarded<Function> {
  static prof_status call(Args... args) noexcept {
    try {
      Function(args...);
      return 0;
    } catch (const std::exception& error) {
      last_failure() = error.what();
      return kFailed;
    }
  }
};

// A function that throws, as an entry of the table.
template <auto Function>
constexpr auto kEntry = &Guarded<Function>::call;

inline void list_devices_in_order(std::uint32_t* devices, std::uint32_t count) {
  for (std::uint32_t device = 0; device < count; ++device) devices[device] = device;
}

// Converts to whichever function it is assigned to, so that a struct of them can be filled in.
class Symbol {
 public:
  Symbol(void* library, const char* name, bool is_required = true)
      : address_(dlsym(library, name)) {
    if (address_ == nullptr && is_required) throw Failure(std::string("its library lacks ") + name);
  }
  template <class Function>
  operator Function*() const {
    return reinterpret_cast<Function*>(address_);
  }

 private:
  void* address_;
};

inline std::uint64_t monotonic_ns() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<std::uint64_t>(time.tv_sec * 1'000'000'000 + time.tv_nsec);
}

template <class Field>
void set_text(Field& field, std::string_view text) {
  field[text.copy(field, sizeof field - 1)] = '\0';
}

inline void set_arg(const prof_host& host, prof_token call, std::string_view key,
                    std::int64_t value) {
  const prof_arg arg{.key = key.data(),
                     .key_size = key.size(),
                     .type = PROF_ARG_INT,
                     .bits = static_cast<std::uint64_t>(value)};
  host.call_arg(call, &arg);
}

inline void set_arg(const prof_host& host, prof_token call, std::string_view key,
                    std::string_view value) {
  const prof_arg arg{.key = key.data(),
                     .key_size = key.size(),
                     .type = PROF_ARG_STRING,
                     .data = value.data(),
                     .size = value.size()};
  host.call_arg(call, &arg);
}

}  // namespace prof::backend
