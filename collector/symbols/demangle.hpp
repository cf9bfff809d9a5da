#pragma once

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <string>

namespace prof::symbols {

// Any other name stays as it is.
inline std::string demangled(const std::string& name) {
  // The demangler recurses, and a name is the program's to choose.
  constexpr std::size_t kLongestMangled = 32 << 10;
  if (!name.starts_with("_Z") || name.size() > kLongestMangled) return name;
  const auto release = [](char* text) { std::free(text); };
  const std::unique_ptr<char, decltype(release)> text(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr));
  return text ? text.get() : name;
}

}  // namespace prof::symbols
