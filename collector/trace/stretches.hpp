#pragma once

#include <prof/model.hpp>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace prof::trace {

// A range of time cut into `count` parts of the same length. There must be at least one.
class Stretches {
 public:
  Stretches(TimeRange range, std::size_t count) : starts_(count + 1) {
    const auto length = static_cast<double>(range.end_ns - range.start_ns);
    for (std::size_t index = 0; index <= count; ++index) {
      starts_[index] =
          range.start_ns + static_cast<std::int64_t>(length * static_cast<double>(index) /
                                                     static_cast<double>(count));
    }
  }

  [[nodiscard]] std::size_t count() const { return starts_.size() - 1; }
  // Of `count`, the end of the range.
  [[nodiscard]] std::int64_t start_of(std::size_t index) const { return starts_[index]; }
  // The first and the last also have what is outside the range.
  [[nodiscard]] std::size_t index_of(std::int64_t time) const {
    const auto second = starts_.begin() + 1;
    return static_cast<std::size_t>(std::upper_bound(second, starts_.end() - 1, time) - second);
  }

 private:
  std::vector<std::int64_t> starts_;
};

}  // namespace prof::trace
