#pragma once

#include <string>

#include "memstats/hooks/tracker.hpp"

namespace prof::memstats {

// The statistics, each pool's report and every block, a line for each.
std::string dump_as_text(const Tracker& tracker, const Inventory& inventory, const BlockMap& map);

}  // namespace prof::memstats
