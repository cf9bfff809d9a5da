// The views of `prof summary` that add up device work.
#pragma once

#include <prof/trace.hpp>

#include "cli/terminal.hpp"

namespace prof::cli {

void report_transfers(Output& out, const Trace& trace, bool json, std::size_t top);
void report_devices(Output& out, const Trace& trace, bool json, std::size_t top);

// For a view that has no rows.
std::string no_device_work(std::string_view what);

}  // namespace prof::cli
