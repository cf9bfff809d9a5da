// Pictures in plain ASCII, which any terminal and any log shows.
#pragma once

#include <prof/memory_report.hpp>

#include "cli/terminal.hpp"

namespace prof::cli::mem {

void plot_timeline(Output& out, const Trace& trace, AllocatorId allocator);
// Of the sizes of used and of free blocks, in all pools together.
void plot_histogram(Output& out, const std::vector<prof_pool_report>& pools);
void plot_segments(Output& out, const MemoryBlocks& report, std::size_t most_segments);

}  // namespace prof::cli::mem
