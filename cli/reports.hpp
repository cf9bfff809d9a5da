// The parts of reports that more than one command prints.
#pragma once

#include <prof/summary.hpp>

#include <span>
#include <string>
#include <vector>

#include "cli/terminal.hpp"
#include "collector/phrases/phrases.hpp"

namespace prof::cli {

using namespace phrases;

// For --top: 0 is all, and so is the default for JSON.
std::size_t rows_to_show(std::optional<std::size_t> top, bool json, std::size_t in_a_table);

void print_caveats(const Trace& trace);

void print_summary(Output& out, const Summary& summary);

// The `top` busiest.
std::vector<Process> busiest(std::vector<Process> processes, std::size_t top);
void print_busiest_processes(Output& out, const std::vector<Process>& processes, std::size_t top);
// The first `limit`, each under its parent.
void print_process_tree(Output& out, const std::vector<Process>& processes, std::size_t limit);

// "... and 12 more names (HINT)", if there are any.
void print_remainder(Output& out, std::size_t shown, std::size_t all, std::string_view what,
                     std::string_view hint);

// Two spaces a level, and a number where that would take the whole line.
std::string indentation(std::size_t depth);

}  // namespace prof::cli
