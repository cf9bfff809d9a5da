#pragma once

#include <prof/summary.hpp>

#include <cstdint>
#include <vector>

namespace prof::viewer {

enum class Measure : std::uint8_t { HostTime, DeviceTime, AllocatedBytes };

// A call tree as boxes, each under its parent and as wide as its weight.
class Flame {
 public:
  struct Box {
    std::size_t node = 0;  // in the tree
    double start = 0;
    double width = 0;  // its weight, or its children's if they overlap and so have more
    std::int64_t weight = 0;
  };

  Flame() = default;
  Flame(const CallTree& tree, Measure measure);

  [[nodiscard]] double width() const { return width_; }
  // By depth, each from left to right.
  [[nodiscard]] const std::vector<std::vector<Box>>& levels() const { return levels_; }
  [[nodiscard]] const Box* box_at(std::size_t depth, double position) const;

 private:
  std::vector<std::vector<Box>> levels_;
  double width_ = 0;
};

}  // namespace prof::viewer
