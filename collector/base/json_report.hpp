// The JSON form of a trace's description, shared by `prof info` and the Chrome export.
#pragma once

#include <prof/plugin.h>
#include <nlohmann/json.hpp>
#include <prof/kernel_groups.hpp>
#include <prof/memory_model.hpp>

#include <string>
#include <vector>

namespace prof {

using Json = nlohmann::ordered_json;

Json to_json(const Process& process);
Json to_json(const Device& device);
Json to_json(const AllocatorInfo& allocator);
Json to_json(const KernelGroupInfo& group);
// Without what the plug-in left unknown.
Json to_json(const prof_device_info& info);
Json describe(const TraceInfo& info, const std::vector<Process>& processes,
              const std::vector<Device>& devices, const std::vector<Loss>& losses);

// An object, which is empty if the text is none. What is nested very deep is left out, since
// copying and dumping recurse.
Json parse_args(std::string_view text);

// On one line, with U+FFFD for bytes that are not UTF-8.
std::string dump(const Json& json);

}  // namespace prof
