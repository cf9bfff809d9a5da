// What the built-in plug-ins share. They reach prof through <prof/plugin.h> alone.
#pragma once

#include <dlfcn.h>
#include <prof/plugin.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <ctime>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "tracer/wire/hash.hpp"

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

// The file of the library that this is compiled into.
inline std::string own_path() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&last_failure), &self);
  return self.dli_fname;
}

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

// Fills in the rest of `group`. Its hash is that of `code`, if there is any.
inline void describe_group(const prof_host& host, prof_kernel_group group,
                           const std::vector<std::string>& kernels, std::string_view code,
                           const std::string& architecture) {
  std::vector<const char*> names(kernels.size());
  std::ranges::transform(kernels, names.begin(), &std::string::c_str);
  std::array<char, 17> hash{};
  if (!code.empty())
    std::to_chars(hash.begin(), hash.end(), XXH3_64bits(code.data(), code.size()), 16);
  group.hash = hash.data();
  group.architecture = architecture.c_str();
  group.kernels = names.data();
  group.kernel_count = names.size();
  host.describe_kernel_group(&group);
}

}  // namespace prof::backend
