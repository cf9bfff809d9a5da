// The names that PyTorch's Kineto gives things, which tools written for its traces look for.
#pragma once

#include <prof/model.hpp>

#include <string_view>
#include <vector>

#include "collector/base/json_report.hpp"
#include "collector/store/row.hpp"

namespace prof::exporters {

// Kinds that Kineto lacks keep their own names.
std::string_view category_of(store::Name name);

// The keys beside "traceEvents".
Json kineto_header(const std::vector<Process>& processes, const std::vector<Device>& devices);

}  // namespace prof::exporters
