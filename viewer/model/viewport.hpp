#pragma once

#include <prof/model.hpp>

#include <cstdint>

namespace prof::viewer {

// Which time is at which pixel. It never leaves the trace by more than a small margin.
class Viewport {
 public:
  // One that showed everything goes on doing so, and one at the end follows it.
  void set_extent(TimeRange extent);
  void set_width(double pixels);

  void show(TimeRange range);
  void show_all();
  // Moves as little as it can to have the span in sight and wide enough to see.
  void reveal(TimeRange span);
  // A factor above 1 zooms in. The time at `x` stays there.
  void zoom(double factor, double x);
  void pan(double pixels);

  [[nodiscard]] double width() const { return width_; }
  [[nodiscard]] double ns_per_pixel() const { return length_ / width_; }
  [[nodiscard]] TimeRange visible() const { return {time_at(0), time_at(width_) + 1}; }
  [[nodiscard]] bool shows_all() const { return length_ >= longest(); }
  [[nodiscard]] std::int64_t time_at(double x) const;
  [[nodiscard]] double x_of(std::int64_t time) const {
    return (static_cast<double>(time - start_ns_) - fraction_) * (width_ / length_);
  }

 private:
  [[nodiscard]] double longest() const;
  void move_by(double ns);

  TimeRange extent_{0, 0};
  double width_ = 1000;
  double length_ = 0x1p63;
  // In two parts, since a double would round the nanoseconds of a long run.
  std::int64_t start_ns_ = 0;
  double fraction_ = 0;
};

}  // namespace prof::viewer
