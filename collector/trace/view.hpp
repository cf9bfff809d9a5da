#pragma once

#include <prof/model.hpp>

#include <algorithm>
#include <memory>

#include "collector/store/store_reader.hpp"

namespace prof::trace {

inline TimeRange intersect(TimeRange a, TimeRange b) {
  return {.start_ns = std::max(a.start_ns, b.start_ns), .end_ns = std::min(a.end_ns, b.end_ns)};
}

// What a Trace is: a file, seen through a window of time.
class View {
 public:
  View(std::shared_ptr<store::StoreReader> reader, TimeRange window)
      : reader_(std::move(reader)), window_(window) {
    if (reader_->state().is_trimmed())
      window_.start_ns = std::max(window.start_ns, reader_->state().start_ns);
  }

  [[nodiscard]] store::StoreReader& reader() const { return *reader_; }
  [[nodiscard]] TimeRange window() const { return window_; }
  // Whether the stored totals are its own.
  [[nodiscard]] bool is_whole() const { return !reader_->state().is_trimmed() && shows_all(); }
  [[nodiscard]] bool shows_all() const {
    return window_.start_ns <= reader_->state().start_ns &&
           window_.end_ns > reader_->state().end_ns;
  }
  [[nodiscard]] View whole() const { return {reader_, {}}; }
  [[nodiscard]] View narrowed(TimeRange range) const {
    return {reader_, intersect(window_, range)};
  }

 private:
  std::shared_ptr<store::StoreReader> reader_;
  TimeRange window_;
};

// Calls a Progress now and then.
class ProgressMeter {
 public:
  ProgressMeter(Progress progress, std::int64_t total)
      : progress_(std::move(progress)), total_(total) {}

  void add(std::size_t events = 1) {
    done_ += static_cast<std::int64_t>(events);
    if (done_ >= next_) report();
  }
  void report() {
    next_ = done_ + kEventsPerCall;
    if (progress_) progress_(done_, total_);
  }

 private:
  static constexpr std::int64_t kEventsPerCall = 1 << 16;

  Progress progress_;
  std::int64_t total_;
  std::int64_t done_ = 0;
  std::int64_t next_ = kEventsPerCall;
};

}  // namespace prof::trace
