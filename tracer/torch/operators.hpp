#pragma once

#include "tracer/torch/shim/operators_host.h"

namespace prof::torch {

// Turns PyTorch's operators and labels into spans, and finds its steps and passes among them.
extern const prof_torch_operators_host kOperatorsHost;

}  // namespace prof::torch
