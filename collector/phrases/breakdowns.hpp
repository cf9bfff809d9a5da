// The words around the summaries of breakdowns.hpp.
#pragma once

#include <prof/breakdowns.hpp>

#include <algorithm>
#include <map>
#include <string>

namespace prof::phrases {

constexpr std::string_view kNoPhases = "There are no steps here, and no phases or operators.";
constexpr std::string_view kNoCommunication =
    "There is no communication here: no collective kernels, and no spans of that kind.";
constexpr std::string_view kNoAllocations =
    "There are no allocations here. prof run --heap records them for any program.";

inline std::string how_to_read(const std::vector<PhaseRow>& rows) {
  const bool infers = std::ranges::any_of(
      rows, [](const PhaseRow& row) { return row.is_inferred && row.host_ns > 0; });
  return std::string("Each instant has one phase, and device work that of its launch.") +
         (infers ? " Forward and backward are inferred from the operators." : "");
}

// As in "train (pid 71, rank 1)".
std::map<ProcessId, std::string> titles_of_processes(const Trace& trace);

}  // namespace prof::phrases
