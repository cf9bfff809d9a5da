// Reads a pickle of protocol 2 to 5 as data. Nothing in it is ever run.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "collector/import/torch/pickle.hpp"

namespace prof::import::torch {

// Fills the buffer or a part of it, and returns how much. 0 is the end.
using ByteSource = std::function<std::size_t(std::span<char>)>;

bool starts_as_pickle(std::string_view bytes);

// Adds the values to `pickle`, and returns the outermost. It throws an Error with the cause and the
// offset for an opcode that would import or call code, and for anything malformed or past a limit.
Pickle::Ref unpickle(const ByteSource& source, Pickle& pickle);

}  // namespace prof::import::torch
