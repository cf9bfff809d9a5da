#pragma once

#include <prof/trace.hpp>

#include <vector>

#include "collector/store/paths.hpp"

namespace prof::analysis {

struct Allocated {
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
};

// What was allocated on each path or under it, in the trace's window. Where a program has
// allocators of its own, a device's are left out: they would count its segments too.
std::vector<Allocated> allocated_by_path(const Trace& trace, const store::PathTotals& paths);

}  // namespace prof::analysis
