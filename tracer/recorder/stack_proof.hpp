// Shows that a stack is one that was seen before, without unwinding it. The words of memory that
// unwinding would read are compared, and those loads do not wait for each other as its steps do.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "tracer/recorder/code_map.hpp"

namespace prof::recorder {

// Other functions' frames are read here, and a sanitizer takes that for an error.
__attribute__((no_sanitize("address", "thread"))) inline std::uint64_t read_stack(
    std::uint64_t address) {
  return *reinterpret_cast<const std::uint64_t*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// A word of the stack that the frames further out depend on.
struct Check {
  std::uint64_t address;
  std::uint64_t value;
};

// A module on the stack that could have been replaced by another.
struct Library {
  std::uint64_t pc;
  ModuleSlot module;
};

// `checks` are outermost first. Returns how many are left with the innermost that fails, or 0. They
// are tried from the inside out, so that nothing is read which unwinding would not read.
[[gnu::always_inline]] inline std::size_t find_change(std::span<const Check> checks) {
  std::size_t left = checks.size();
  while (left > 0 && read_stack(checks[left - 1].address) == checks[left - 1].value) --left;
  return left;
}

[[gnu::always_inline]] inline bool are_loaded(std::span<const Library> libraries) {
  for (const Library& library : libraries) {
    if (!code_map.is_loaded(library.module, library.pc)) return false;
  }
  return true;
}

}  // namespace prof::recorder
