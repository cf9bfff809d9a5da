// The views of `prof summary` for those who write executors and compilers.
#pragma once

#include <prof/trace.hpp>

#include "cli/terminal.hpp"

namespace prof::cli {

// Each of `classes` is NAME=CLASS.
void report_executor(Output& out, const Trace& trace, bool json, std::size_t top,
                     const std::vector<std::string>& classes);
void report_precision(Output& out, const Trace& trace, bool json, std::size_t top);
void report_artifacts(Output& out, const Trace& trace, bool json, std::size_t top);

}  // namespace prof::cli
