#pragma once

#include "collector/store/trace_file.hpp"

namespace prof::import {

// The JSON that prof::Allocator saves at a failure that no recording has.
extern const store::Importer kOomSnapshot;

}  // namespace prof::import
