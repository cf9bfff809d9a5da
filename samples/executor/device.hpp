// Runs operators on an OpenCL device. Nothing here is prof's: `prof run` sees it by itself.
#pragma once

#include <optional>
#include <string>

#include "operators.hpp"

namespace sample {

// Returns the device's name, or nothing if there is none. Call it before any thread starts.
std::optional<std::string> open_device();

// Empty where the operator has to run on the host.
std::optional<Tensor> run_on_device(const std::string& op, Inputs inputs);

}  // namespace sample
