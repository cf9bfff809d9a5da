#pragma once

#include <prof/model.hpp>

namespace prof::analysis {

inline double share_of(std::int64_t ns, TimeRange extent) {
  const std::int64_t duration = extent.end_ns - extent.start_ns;
  return duration > 0 ? static_cast<double>(ns) / static_cast<double>(duration) : 0;
}

}  // namespace prof::analysis
