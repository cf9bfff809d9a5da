// The CUDA driver and NVML, found at run time, and the plug-in's device entries on top of them.
#pragma once

#include <prof/plugin.h>

#include <cstdint>
#include <string>

namespace prof::cuda {

// Throws if there is no driver, or it does not initialise. Not for use inside a CUDA call.
void initialize_driver();
// Neither loads the driver or starts it.
bool has_driver();
bool is_driver_started();
// As in 13000 for 13.0. Safe before cuInit().
int driver_version();

// Throws if the driver cannot answer, as while it starts and once the process exits.
prof_device_info query_device(std::uint32_t device);
std::uint32_t query_device_count();

void add_device_entries(prof_plugin& table);

}  // namespace prof::cuda
