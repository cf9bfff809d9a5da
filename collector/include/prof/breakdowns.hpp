// Summaries by kind, phase, operator and scope. Link prof::collector.
#pragma once

#include <prof/summary.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace prof {

// The program's own scopes and ranges. The options' `kind` does not count.
Summary summarize_scopes(const Trace& trace, const SummaryOptions& options = {});

struct KindRow {
  Kind kind{};
  std::int64_t calls = 0;
  std::int64_t total_ns = 0;  // a span inside another of its kind counts once
  std::int64_t self_ns = 0;
  std::int64_t device_ns = 0;
  double share = 0;  // total_ns over the trace's duration
};
// The longest first.
std::vector<KindRow> summarize_kinds(const Trace& trace, const Progress& progress = {});

// Of an operator: one of its own phases, or device work anywhere under it.
struct OperatorPart {
  std::string name;
  Kind kind{};
  std::int64_t calls = 0;
  std::int64_t total_ns = 0;
};

struct OperatorRow : SummaryRow {
  // Each has the longest first.
  std::vector<OperatorPart> phases{};
  std::vector<OperatorPart> kernels{};  // with copies and fills
};

struct OperatorSummary {
  std::vector<OperatorRow> rows;
  std::size_t names = 0;  // before `top`
};
// The options' `kind` does not count.
OperatorSummary summarize_operators(const Trace& trace, const SummaryOptions& options = {});

// Where two are under way at once, the earlier of these has the time.
enum class StepPhase : std::uint8_t { DataLoad, Optimize, Backward, Forward, Other };
std::string_view to_string(StepPhase phase);

// A process's rows add up to its steps, or with no steps to all of its time.
struct PhaseRow {
  ProcessId process{};
  StepPhase phase{};
  std::int64_t steps = 0;
  std::int64_t host_ns = 0;
  std::int64_t device_ns = 0;  // of the work that was launched in it
  double share = 0;            // of the process's `host_ns`
  bool is_inferred = false;    // from operators, since nothing marks the passes
};
// For each process with steps or a phase, in the order of a step.
std::vector<PhaseRow> summarize_phases(const Trace& trace, const Progress& progress = {});

// Each time counts overlapping streams or threads once.
struct OverlapRow {
  ProcessId process{};
  std::string place;  // as in "cuda:0", or "host"
  std::int64_t compute_ns = 0;
  std::int64_t communication_ns = 0;
  std::int64_t overlap_ns = 0;

  [[nodiscard]] std::int64_t exposed_ns() const { return communication_ns - overlap_ns; }
  [[nodiscard]] double hidden_share() const {
    return communication_ns > 0
               ? static_cast<double>(overlap_ns) / static_cast<double>(communication_ns)
               : 0;
  }
};
// For each device with collectives, and for each other process that has communication spans.
std::vector<OverlapRow> summarize_overlap(const Trace& trace, const Progress& progress = {});

// What was allocated in the spans of one name, or under them. Python's calls are left out.
struct ScopeMemoryRow {
  std::string name;  // empty for what was outside any
  Kind kind{};
  std::string allocator;
  std::string place;
  std::int64_t allocations = 0;
  std::int64_t allocated_bytes = 0;
  std::int64_t kept_bytes = 0;  // how far its live bytes grew, from the window's start to its end
};
// The most allocated first. Processes' allocators of the same name and place are added up.
std::vector<ScopeMemoryRow> summarize_scope_memory(const Trace& trace,
                                                   const Progress& progress = {});

}  // namespace prof
