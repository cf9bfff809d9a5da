#pragma once

namespace prof {

// The property of a trace that says how many ranks its job has.
constexpr const char* kWorldSizeProperty = "world_size";

}  // namespace prof
