// PyTorch's memory snapshots.
#pragma once

#include "collector/import/source.hpp"

namespace prof::import::torch {

std::int64_t import_snapshot(const Source& source, tree::TraceBuilder& builder);

}  // namespace prof::import::torch
