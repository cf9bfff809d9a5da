// Device work as it is stored. Names and keys are Kineto's where it has them, so that tools written
// for PyTorch's traces read our exports.
#pragma once

#include <prof/plugin.h>
#include <prof/kind.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "collector/store/row.hpp"

namespace prof::drain {

// What activities with the same prof_work and name share.
struct Work {
  std::uint32_t source;
  prof_work fields;
  store::NameId name;
  std::string args;  // JSON members
};

// A prof_memory_kind, as in "pinned".
std::string memory_value(std::uint32_t kind);
bool is_moment(const prof_work& work);
Kind kind_of(const prof_work& work);
// `given` is the plug-in's name for it.
std::string name_of(const prof_work& work, const std::string& given);
std::string args_of(const prof_work& work);
// With the bandwidth. Nothing for work that moved nothing.
void add_bytes(std::string& args, std::uint64_t bytes, std::int64_t duration_ns);
// With no stream, the track for all that is not work.
Track track_of(const Device& device, std::optional<std::int64_t> stream);

// Adds `"key":value`, after a comma unless it is the first.
template <class Value>
void add_member(std::string& args, std::string_view key, const Value& value) {
  args += args.empty() ? "\"" : ",\"";
  args += key;
  args += "\":";
  if constexpr (std::is_floating_point_v<Value>) {
    append_json_number(args, value);
  } else if constexpr (std::is_integral_v<Value>) {
    append_json_number(args, static_cast<std::int64_t>(value));
  } else {
    append_json_string(args, value);
  }
}

}  // namespace prof::drain
