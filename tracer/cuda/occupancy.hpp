#pragma once

#include <cupti.h>
#include <prof/plugin.h>

namespace prof::cuda {

// Fills in blocks and warps per SM, and the theoretical occupancy unless the toolkit's
// calculator does not know the architecture.
void add_occupancy(const CUpti_ActivityKernel9& kernel, const prof_device_info& device,
                   prof_work& work);

}  // namespace prof::cuda
