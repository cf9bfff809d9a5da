#include "viewer/model/viewport.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace prof::viewer {
namespace {

constexpr double kShortestNs = 10;
constexpr double kMargin = 0.01;  // of the view, on each side of the trace

double length_of(TimeRange range) { return static_cast<double>(range.end_ns - range.start_ns); }

}  // namespace

double Viewport::longest() const {
  return std::max(length_of(extent_) / (1 - 2 * kMargin), kShortestNs);
}

std::int64_t Viewport::time_at(double x) const {
  return start_ns_ + static_cast<std::int64_t>(
                         std::clamp(std::floor(fraction_ + x * ns_per_pixel()), -0x1p62, 0x1p62));
}

void Viewport::move_by(double ns) {
  const double margin = length_ * kMargin;
  const double earliest = static_cast<double>(extent_.start_ns - start_ns_) - margin;
  const double latest = static_cast<double>(extent_.end_ns - start_ns_) + margin - length_;
  const double offset = std::max(earliest, std::min(fraction_ + ns, latest));
  start_ns_ += static_cast<std::int64_t>(std::floor(offset));
  fraction_ = offset - std::floor(offset);
}

void Viewport::set_extent(TimeRange extent) {
  const bool showed_all = shows_all();
  const std::int64_t old_end = std::exchange(extent_, extent).end_ns;
  if (showed_all || shows_all()) return show_all();
  move_by(visible().end_ns > old_end ? static_cast<double>(extent.end_ns - old_end) : 0);
}

void Viewport::set_width(double pixels) { width_ = std::max(pixels, 1.0); }

void Viewport::show(TimeRange range) {
  const std::int64_t start = std::clamp(range.start_ns, extent_.start_ns, extent_.end_ns);
  const double length = length_of({start, std::clamp(range.end_ns, start, extent_.end_ns)});
  length_ = std::clamp(length / (1 - 2 * kMargin), kShortestNs, longest());
  start_ns_ = start;
  fraction_ = 0;
  move_by((length - length_) / 2);
}

void Viewport::show_all() { show(extent_); }

void Viewport::reveal(TimeRange span) {
  constexpr double kNarrowestPixels = 6;
  const double length = length_of(span);
  if (length > 0 && length < kNarrowestPixels * ns_per_pixel())
    length_ = std::clamp(length * 12, kShortestNs, length_);
  else if (x_of(span.end_ns) >= kNarrowestPixels &&
           x_of(span.start_ns) <= width_ - kNarrowestPixels)
    return;
  length_ = std::clamp(length * 1.25, length_, longest());
  start_ns_ = span.start_ns;
  fraction_ = 0;
  move_by((length - length_) / 2);
}

void Viewport::zoom(double factor, double x) {
  const double length = std::clamp(length_ / factor, kShortestNs, longest());
  move_by((std::exchange(length_, length) - length) * x / width_);
}

void Viewport::pan(double pixels) { move_by(pixels * ns_per_pixel()); }

}  // namespace prof::viewer
