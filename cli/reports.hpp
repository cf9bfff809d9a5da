// The parts of reports that more than one command prints.
#pragma once

#include <prof/summary.hpp>

#include <span>
#include <string>
#include <vector>

#include "cli/terminal.hpp"

namespace prof::cli {

// For --top: 0 is all, and so is the default for JSON.
std::size_t rows_to_show(std::optional<std::size_t> top, bool json, std::size_t in_a_table);

std::string size_of_file(const std::filesystem::path& path);

// "exit 0", "SIGKILL", "running".
std::string describe_end(const Process& process);

// What a reader of any report has to know: warnings, losses, unfinished spans and stalls.
std::vector<std::string> caveats_of(const Trace& trace);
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

// "forward", or "forward (1 unfinished)".
std::string marked_name(const std::string& name, std::int64_t calls, std::int64_t unfinished);

}  // namespace prof::cli
