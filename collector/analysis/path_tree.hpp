#pragma once

#include <prof/summary.hpp>

#include <functional>

#include "collector/store/paths.hpp"

namespace prof::analysis {

// As TreeOptions::bottom_up describes.
store::PathTotals bottom_up(const store::PathTotals& paths, const TreeOptions& options);

// The paths that `options` keep, with their names, calls and times. `finish` adds the rest.
CallTree tree_of(const Trace& trace, const store::PathTotals& paths, const TreeOptions& options,
                 const std::function<void(std::size_t path, TreeNode&)>& finish);

}  // namespace prof::analysis
