// Runs operators on an OpenCL device, with kernels that are compiled when they are first needed.
// Its calls and its work need no marking: prof sees them by itself.
#pragma once

#include <optional>
#include <string>

#include "operators.hpp"

namespace sample {

// Returns the device's name, or nothing if there is none. Call it before any thread starts.
std::optional<std::string> open_device();

// Tells prof how the cache of compiled kernels is doing.
void report_kernel_cache();

// Empty where the operator has to run on the host.
std::optional<Tensor> run_on_device(const std::string& op, Inputs inputs);

}  // namespace sample
