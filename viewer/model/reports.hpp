// The analyses' results as tables. A report's rows are in the order of the result's.
#pragma once

#include <prof/breakdowns.hpp>
#include <prof/executor.hpp>
#include <prof/navigation.hpp>
#include <prof/query.hpp>
#include <prof/stacks.hpp>

#include "viewer/model/report_model.hpp"

namespace prof::viewer {

Report report_of(const Summary& summary);
Report report_of(const SampleSummary& summary);
// Of all the processes together.
Report report_of(const std::vector<StepAccount>& accounts);
Report report_of(const std::vector<OperatorCost>& costs);
Report report_of(const std::vector<PrecisionRow>& rows);
Report report_of(const std::vector<KindRow>& rows);
Report report_of(const std::vector<ScopeMemoryRow>& rows);
// These two name each row's process.
Report report_of(const std::vector<PhaseRow>& rows, const Trace& trace);
Report report_of(const std::vector<OverlapRow>& rows, const Trace& trace);
// Each operator is followed by its parts, as its children.
Report report_of(const std::vector<OperatorRow>& rows);
// What to ask for where only the first rows by that column of a summary can be shown.
SortKey sort_key_of(const Report::Column& column);

// What a tree adds up. The last three are of one allocator.
enum class TreeOf : std::uint8_t { Spans, Samples, Peak, Leaked, Allocated };
CallTree read_tree(const Trace& trace, TreeOf what, AllocatorId allocator, bool bottom_up,
                   const Progress& progress);
Report report_of(const CallTree& tree, TreeOf what, bool bottom_up);
// For the spans that a node adds up.
Search search_for(const CallTree& tree, std::size_t node, bool bottom_up);
// "12 paths.", and what is left out.
QString describe_size(const CallTree& tree);

struct QueryResult {
  Report report;
  bool has_more = false;
};
// Stops after `most_rows`, or sooner if they are large.
QueryResult run_query(Query& query, std::size_t most_rows);

}  // namespace prof::viewer
