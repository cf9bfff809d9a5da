// Asks plug-ins about themselves and their devices.
#pragma once

#include <prof/plugin.h>

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tracer/devices/names.hpp"

namespace prof::devices {

enum class Depth : std::uint8_t { Table, Devices };

struct FoundDevice : NamedDevice {
  prof_device_info info{};
  prof_device_usage usage{};
};

struct Probed {
  std::filesystem::path path;
  std::string type;           // empty if the plug-in cannot be used
  std::string problem;        // why not, or why it has no devices
  std::string trace_problem;  // why its devices cannot be traced
  std::vector<FoundDevice> devices;
};

// Each in a child process, so that one which crashes or hangs is only a problem to report. A
// plug-in whose type is among `taken_types`, or is an earlier one's, cannot be used.
std::vector<Probed> probe(std::span<const std::filesystem::path> plugins, Depth depth,
                          std::vector<std::string> taken_types = {});

// As resolve_name().
FoundDevice resolve(std::span<const Probed> plugins, std::string_view name);

}  // namespace prof::devices
