// A process's steps: which are warm-up, and which are slow.
#pragma once

#include <functional>

#include "collector/doctor/findings.hpp"

namespace prof::doctor {

class Steps {
 public:
  Steps(Context& context, ProcessId process);

  // With each that overlaps the window, whole, and its number.
  void for_each(const std::function<void(const Interval&, std::int64_t)>& visit) const;

  [[nodiscard]] std::int64_t count() const { return count_; }
  // Step 0 has the program's start in it, and no finding counts it unless it is the only one.
  [[nodiscard]] TimeRange counted() const { return counted_; }
  // The steps that count, until the device has done their work. With fewer than two, everything.
  [[nodiscard]] TimeRange steady(Timeline& timeline) const;
  // When compiling and allocating should have stopped, in a run that was active for `range`.
  [[nodiscard]] std::int64_t warm_time(TimeRange range) const;

  [[nodiscard]] std::optional<Finding> find_slow(Timeline& timeline) const;

 private:
  // A step lasts until the device has done its work, so that one which only catches up on the
  // device's backlog does not seem slow.
  struct Lap {
    Interval step{};
    std::int64_t number = 0;
    Interval last_work{};  // if that is what ends it
  };
  // With the finished steps that are wholly inside the window, apart from the first.
  void for_each_lap(Timeline& timeline, const std::function<void(const Lap&)>& visit) const;

  Context& context_;
  std::optional<LaneId> lane_;
  std::int64_t count_ = 0;
  Interval first_;
  TimeRange counted_{.start_ns = kLongAgo, .end_ns = kNever};
  std::int64_t end_ = 0;
};

}  // namespace prof::doctor
