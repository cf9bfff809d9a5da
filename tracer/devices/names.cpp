#include "tracer/devices/names.hpp"

#include <charconv>
#include <optional>
#include <vector>

#include "tracer/devices/plugin.hpp"

namespace prof::devices {
namespace {

std::optional<std::uint32_t> ordinal_in(std::string_view name) {
  const std::size_t colon = name.find(':');
  std::uint32_t ordinal = 0;
  bool is_sound = is_valid_type(type_in(name));
  if (is_sound && colon != std::string_view::npos) {
    const auto [end, error] = std::from_chars(name.data() + colon + 1, name.end(), ordinal);
    is_sound = error == std::errc() && end == name.end();
  }
  if (!is_sound) {
    throw PluginError("the device name '" + std::string(name) +
                          "' is malformed: give a type and a number, as in gpu:0",
                      PROF_DEVICE_MALFORMED_NAME);
  }
  return colon != std::string_view::npos ? std::optional(ordinal) : std::nullopt;
}

}  // namespace

std::string type_in(std::string_view name) {
  std::string type(name.substr(0, name.find(':')));
  for (char& letter : type) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return type;
}

std::size_t resolve_name(std::span<const NamedDevice> all, std::string_view name) {
  const std::string type = type_in(name);
  const std::optional<std::uint32_t> ordinal = ordinal_in(name);
  std::vector<std::size_t> matches;
  std::string labels;
  std::uint32_t gpus = 0;
  for (std::size_t place = 0; place < all.size(); ++place) {
    const NamedDevice& device = all[place];
    if (place > 0 && all[place - 1].type != device.type) gpus = 0;
    labels += (place > 0 ? ", " : "") + device.label();
    const bool is_named =
        device.type == type && (ordinal ? device.ordinal == *ordinal : device.is_current);
    if (is_named || (type == "gpu" && device.is_gpu && gpus++ == ordinal.value_or(0)))
      matches.push_back(place);
  }
  if (matches.empty()) {
    throw PluginError("the device '" + std::string(name) + "' is unknown; there are " +
                          (all.empty() ? "none here" : labels),
                      PROF_DEVICE_UNKNOWN_NAME);
  }
  if (matches.size() > 1) {
    throw PluginError("the device name '" + std::string(name) + "' is ambiguous: it could be " +
                          all[matches[0]].label() + " or " + all[matches[1]].label(),
                      PROF_DEVICE_AMBIGUOUS_NAME);
  }
  return matches.front();
}

}  // namespace prof::devices
