// What changed between two runs. Link prof::collector. docs/diff.md explains the method.
#pragma once

#include <prof/trace.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace prof {

enum class Quantity : std::uint8_t { HostTime, DeviceTime, PeakMemory };
enum class Trend : std::uint8_t { Same, Worse, Better };

// In one run: nanoseconds or bytes, for each step if the runs are compared by step.
struct Amount {
  std::int64_t value = 0;  // of time, the lowest decile of the steps
  std::int64_t mean = 0;
  double calls = 0;  // of memory, the blocks
};

// Of a name or a call path, with all that is under it.
struct Change {
  std::string name;
  Kind kind{};
  Amount before{};
  Amount after{};
  std::int64_t noise = 0;  // a difference up to this may be chance
  std::int64_t own = 0;    // the difference that its parts bear out, less their changes
  Trend trend{};
  bool fails = false;                   // it is past DiffOptions::fail_above
  TimeRange evidence{};                 // a step of the new run that has about `after.value`
  std::optional<std::size_t> parent{};  // an index into Comparison::tree

  [[nodiscard]] std::int64_t difference() const { return after.value - before.value; }
  // How far `own` is beyond the noise, in the direction of the trend.
  [[nodiscard]] std::int64_t responsibility() const {
    return (trend == Trend::Better ? -own : own) - noise;
  }
  // 0.2 for a fifth more. None for what is new.
  [[nodiscard]] std::optional<double> growth() const {
    if (before.value == 0) return std::nullopt;
    return static_cast<double>(difference()) / static_cast<double>(before.value);
  }
};

// The lists leave out what only follows from a change under it, and have the most responsible
// first.
struct Comparison {
  Quantity quantity{};
  Change whole{};                    // the step or the run, all device work, or an allocator
  std::vector<Change> names{};       // of time, these may include the whole
  std::vector<Change> tree{};        // parents first, without the smallest paths
  std::vector<std::size_t> paths{};  // indexes into `tree`
  // Of memory, where the new run had its peak. There is no allocator for resident memory.
  AllocatorId allocator{};
  std::int64_t peak_ns = 0;
  std::int64_t peak_sequence = 0;

  // Outermost first.
  [[nodiscard]] std::vector<std::string> path_of(std::size_t node) const;
};

struct DiffOptions {
  std::optional<double> fail_above{};  // 0.1 for 10%
  std::optional<std::string> step{};   // spans of this name stand for the steps
  bool ignores_steps = false;
  Progress progress{};
};

struct Diff {
  // Without the first of each process. Both are 0 if the runs are compared whole.
  std::int64_t steps_before = 0;
  std::int64_t steps_after = 0;
  // Host time, then device time if there is any, then each allocator.
  std::vector<Comparison> comparisons;
  std::vector<std::string> warnings;

  [[nodiscard]] bool is_by_step() const { return steps_before > 0; }
  // What is past DiffOptions::fail_above, each with its comparison.
  [[nodiscard]] std::vector<std::pair<const Comparison*, const Change*>> failures() const;
};

Diff diff_traces(const Trace& before, const Trace& after, const DiffOptions& options = {});

}  // namespace prof
