#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "viewer/model/viewport.hpp"

namespace prof::viewer {

// Round times for a ruler. Where their labels would be long, they count from `base_ns`.
struct Ticks {
  struct Tick {
    std::int64_t time_ns = 0;
    std::string label;
  };
  std::int64_t base_ns = 0;
  std::vector<Tick> ticks;
};

Ticks ticks_for(const Viewport& viewport, double min_pixels_apart);

}  // namespace prof::viewer
