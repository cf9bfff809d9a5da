#pragma once

#include <cstddef>
#include <string_view>

namespace prof::torch {

// Makes a loaded library, by the end of its path, call `replacement` wherever it reaches `symbol`
// through the loader. Returns how many such places it had.
std::size_t redirect_calls(std::string_view symbol, void* replacement, std::string_view library);

}  // namespace prof::torch
