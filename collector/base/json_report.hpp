// The JSON form of a trace's description, shared by `prof info` and the Chrome export.
#pragma once

#include <nlohmann/json.hpp>
#include <prof/model.hpp>

#include <string>
#include <vector>

namespace prof {

using Json = nlohmann::ordered_json;

Json to_json(const Process& process);
Json describe(const TraceInfo& info, const std::vector<Process>& processes,
              const std::vector<Loss>& losses);

// On one line, with U+FFFD for bytes that are not UTF-8.
std::string dump(const Json& json);

}  // namespace prof
