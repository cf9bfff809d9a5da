#pragma once

#include <optional>
#include <string>

#include "collector/tree/trace_builder.hpp"

namespace prof::drain {

// A wire::Description, as it is stored.
struct Description {
  store::NameId name;
  std::string args;  // JSON members
  bool is_located;
  bool loads_data;
};

// `code` is from a DefineName record. Empty if `args` are not the members of a JSON object.
std::optional<Description> read_description(tree::TraceBuilder& builder, std::uint64_t code,
                                            std::string_view name, std::string_view args);

// The members that say where in Python a span began.
std::string location_members(const Site& site);

}  // namespace prof::drain
