#pragma once

#include <vector>

#include "collector/store/store_reader.hpp"

namespace prof::trace {

// The cells of a lane that overlap `range`, at 2^shift nanoseconds.
std::vector<store::Cell> zoom_cells(store::StoreReader& reader, LaneId lane, TimeRange range,
                                    unsigned shift);

// What Trace::zoom() returns.
Zoom zoom(store::StoreReader& reader, LaneId lane, TimeRange range, std::int64_t resolution_ns);

}  // namespace prof::trace
