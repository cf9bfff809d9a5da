// Whose code a frame is in.
#pragma once

#include <prof/memory_model.hpp>

#include <cstdint>

namespace prof {

// From the frame that tells a user the most to the one that tells the least.
enum class FrameOwner : std::uint8_t {
  User,
  Library,
  Framework,
  Gradient,
  Native,
  Runtime,
  Allocator
};
FrameOwner owner_of(const Frame& frame);

// Code that allocates only on behalf of its caller: C's and C++'s libraries, and wrappers of
// malloc.
bool is_runtime(const Frame& frame);

// The innermost line of a Python library that the site's own frame called, as of a model that a
// trainer runs. Null if there is none.
const Frame* library_frame(const Site& site);

}  // namespace prof
