// Goes back in time, always to what was being waited for.
#pragma once

#include "collector/doctor/tally.hpp"

namespace prof::doctor {

// Cuts a range into pieces, the last first, in each of which one thread was in one span. Where a
// thread only waited for another, it goes on there.
class HostWalk {
 public:
  HostWalk(Timeline& timeline, Thread& thread, TimeRange range)
      : timeline_(timeline),
        thread_(&thread),
        next_thread_(&thread),
        floor_(range.start_ns),
        piece_{.start_ns = range.end_ns, .end_ns = range.end_ns} {}

  bool next();
  [[nodiscard]] const Thread& thread() const { return *thread_; }
  [[nodiscard]] TimeRange piece() const { return piece_; }

 private:
  struct Handover {
    Thread* from = nullptr;
    std::int64_t time = kLongAgo;
  };
  Handover find_handover(std::int64_t time);

  Timeline& timeline_;
  Thread* thread_;
  Thread* next_thread_;
  std::int64_t floor_;
  TimeRange piece_;
};

// The path through the range that ends at whatever ran last.
CriticalPath critical_path(Timeline& timeline, TimeRange range, std::size_t owners);

// Adds up the path through `range`, by operation and scope. It ends in `work`, or with none on the
// main thread.
void add_path(Timeline& timeline, TimeRange range, const Interval& work, Tally& tally);

}  // namespace prof::doctor
