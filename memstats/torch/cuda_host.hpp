#pragma once

#include "tracer/torch/shim/cuda_host.h"

namespace prof::memstats::torch {

// What the shim calls. It keeps an allocator "torch" for each device, and is never destroyed.
// `send_stack` is called just before each hook that carries the thread's Python stack.
const prof_torch_cuda_host* cuda_host(void (*send_stack)());

}  // namespace prof::memstats::torch
