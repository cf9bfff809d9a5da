#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "collector/tree/trace_builder.hpp"

namespace prof::drain {

// A process's forward and backward passes. Nothing marks them, so each lasts from the first of a
// run of its operators to the last. A forward pass is stored once its backward pass has shown which
// operators were part of it, since a check of shapes or a logged norm has a gradient too.
class PhaseTrack {
 public:
  // `node` is the number that a forward operator shares with its backward one, or kNoSequence.
  struct Operator {
    std::int64_t start;
    std::int64_t end;
    std::uint64_t node;
  };

  PhaseTrack(tree::TraceBuilder& builder, ProcessId process)
      : builder_(builder), process_(process) {}

  // In order of `end`.
  void add_forward(const Operator& forward);
  void add_backward(const Operator& backward);
  void load_data(std::int64_t time);
  // Where the first step's work began, if any is known.
  std::optional<std::int64_t> end_step();
  void close(std::int64_t time);

  [[nodiscard]] std::int64_t backward_passes() const { return backward_passes_; }

 private:
  void end_backward();
  void store_forward(std::uint64_t from_node);
  void store(Kind phase, std::int64_t start, std::int64_t end);

  tree::TraceBuilder& builder_;
  ProcessId process_;
  tree::TrackBuilder* track_ = nullptr;
  std::vector<Operator> forward_;
  std::optional<Operator> backward_;  // with the lowest of its nodes
  std::optional<std::int64_t> first_start_;
  std::int64_t backward_passes_ = 0;
  bool step_has_backward_ = false;
  std::uint64_t count_ = 0;
};

}  // namespace prof::drain
