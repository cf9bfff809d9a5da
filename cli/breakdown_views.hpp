// The views of `prof summary` by kind, phase, operator and scope.
#pragma once

#include <prof/summary.hpp>

#include "cli/json_rows.hpp"
#include "cli/terminal.hpp"

namespace prof::cli {

void report_kinds(Output& out, const Trace& trace, bool json, std::size_t top);
void report_phases(Output& out, const Trace& trace, bool json, std::size_t top);
void report_overlap(Output& out, const Trace& trace, bool json, std::size_t top);
void report_operators(Output& out, const Trace& trace, bool json, SortKey sort, std::size_t top);
void report_scope_memory(Output& out, const Trace& trace, bool json, std::size_t top);

// The keys of a row of the default view.
JsonRows& add_summary_row(JsonRows& rows, const SummaryRow& row);

}  // namespace prof::cli
