#pragma once

#include <prof/diff.hpp>

#include <map>
#include <span>
#include <vector>

namespace prof::diff {

// A run's steps, or of too many a random sample, which no period in the run can bias.
class Steps {
 public:
  struct Step : TimeRange {
    std::size_t slot = 0;  // its place in all()
    ProcessId process{};
  };

  // Only those that are wholly in the window. A process's first is left out if it has two more.
  Steps(const Trace& trace, const DiffOptions& options);
  // One, which is all of that time.
  explicit Steps(TimeRange whole) : steps_{{whole}} {}

  // In the run, whether sampled or not.
  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] std::span<const Step> all() const { return steps_; }
  // In order of time. A process with no steps, such as a loader's worker, goes by another's.
  [[nodiscard]] std::span<const Step> of(ProcessId process) const;

 private:
  void find_pacers(const Trace& trace, const std::map<ProcessId, std::int64_t>& counts);

  std::vector<Step> steps_;  // by process
  std::map<ProcessId, ProcessId> pacers_;
  std::int64_t count_ = 0;
};

}  // namespace prof::diff
