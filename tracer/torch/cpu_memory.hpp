#pragma once

namespace prof::torch {

// Reports CPU tensors as the allocator "torch", from now on. It needs none of PyTorch's headers.
// Returns null, or why it cannot.
const char* attach_cpu_memory();

}  // namespace prof::torch
