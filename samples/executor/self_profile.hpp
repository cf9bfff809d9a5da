#pragma once

#include <prof/profiler.hpp>

#include "executor.hpp"

namespace sample {

// For a Profiler that records five steps once the first few are over. The executor then learns what
// its operators cost, and `report` gets where the time went. Read that after stop().
prof::ProfilerOptions self_profile(const std::string& path, Executor& executor,
                                   std::string& report);

}  // namespace sample
