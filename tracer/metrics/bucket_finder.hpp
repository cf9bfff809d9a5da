#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace prof::metrics {

// Finds a histogram's bucket in two loads. The bits of positive doubles are in their order, and
// those of geometric bounds are almost evenly spaced, so the top bits index a small table.
class BucketFinder {
 public:
  BucketFinder() = default;
  // They rise by one factor, and are normal numbers above 0.
  explicit BucketFinder(std::vector<double> bounds) : bounds_(std::move(bounds)) {
    std::int64_t gap = INT64_MAX;
    for (std::size_t index = 1; index < bounds_.size(); ++index)
      gap = std::min(gap, bits_of(bounds_[index]) - bits_of(bounds_[index - 1]));
    shift_ = std::countr_zero(std::bit_floor(static_cast<std::uint64_t>(gap)));
    lowest_ = step_of(bounds_.front());
    highest_ = step_of(bounds_.back());
    for (std::size_t index = 0; index < bounds_.size(); ++index) {
      firsts_.resize(static_cast<std::size_t>(step_of(bounds_[index]) - lowest_ + 1),
                     static_cast<std::uint16_t>(index));
    }
  }

  [[nodiscard]] std::span<const double> bounds() const { return bounds_; }

  // That of the first bound that is no lower.
  [[nodiscard]] std::size_t index_of(double value) const {
    const std::int64_t step = std::min(std::max(step_of(value), lowest_), highest_);
    const std::size_t first = firsts_[static_cast<std::size_t>(step - lowest_)];
    return first + static_cast<std::size_t>(bounds_[first] < value);
  }

 private:
  static std::int64_t bits_of(double value) { return std::bit_cast<std::int64_t>(value); }
  // No two bounds have the same.
  [[nodiscard]] std::int64_t step_of(double value) const { return bits_of(value) >> shift_; }

  std::vector<double> bounds_;
  std::vector<std::uint16_t> firsts_;  // by step: the first bound in it or after it
  int shift_ = 0;
  std::int64_t lowest_ = 0;
  std::int64_t highest_ = 0;
};

}  // namespace prof::metrics
