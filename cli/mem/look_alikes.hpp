#pragma once

#include <prof/memory_model.hpp>

#include <span>
#include <string>
#include <vector>

namespace prof::cli::mem {

// A row shows a few frames of its site. For each whose row would be the same as another's, this
// names the calls that tell them apart. The others get no text.
std::vector<std::string> tell_apart(std::span<const Site* const> sites);

}  // namespace prof::cli::mem
