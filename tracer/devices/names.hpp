// What people call devices, for `prof devices` and for programs alike.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace prof::devices {

struct NamedDevice {
  std::string type;
  std::uint32_t ordinal = 0;
  bool is_current = false;
  bool is_gpu = false;

  [[nodiscard]] std::string label() const { return type + ':' + std::to_string(ordinal); }
};

// The part of a name before its colon, in lower case.
std::string type_in(std::string_view name);

// Returns its place in `all`, where those of a type are together. A name is "cuda:0", "cuda" for
// its current device, or "gpu:0" where only one type has GPUs. Throws a PluginError that calls it
// malformed, unknown or ambiguous.
std::size_t resolve_name(std::span<const NamedDevice> all, std::string_view name);

}  // namespace prof::devices
