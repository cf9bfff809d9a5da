#pragma once

#include <cstdint>
#include <optional>

#include "collector/tree/trace_builder.hpp"

namespace prof::drain {

// A process's forward and backward passes. Nothing marks them, so each lasts from the first of a
// run of its operators to the last.
class PhaseTrack {
 public:
  PhaseTrack(tree::TraceBuilder& builder, ProcessId process)
      : builder_(builder), process_(process) {}

  // In order of `end`.
  void add_operator(Kind phase, std::int64_t start, std::int64_t end);
  void end_phase();
  void close(std::int64_t time);

 private:
  tree::TraceBuilder& builder_;
  ProcessId process_;
  tree::TrackBuilder* track_ = nullptr;
  std::optional<Kind> open_;
  std::int64_t last_end_ = 0;
  std::uint64_t count_ = 0;
};

}  // namespace prof::drain
