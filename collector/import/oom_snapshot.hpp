#pragma once

#include "collector/import/source.hpp"

namespace prof::import {

// The JSON that prof::Allocator saves at a failure that no recording has.
std::int64_t import_oom_snapshot(const Source& source, tree::TraceBuilder& builder);

}  // namespace prof::import
