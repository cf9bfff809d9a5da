// NVML, if it is there. Without it these leave their results unknown.
#pragma once

#include <prof/plugin.h>

#include <span>
#include <string>

namespace prof::cuda {

std::string nvml_driver_version();
// By UUID, since NVML does not number devices as CUDA does.
void nvml_measure(std::span<const char, 16> uuid, prof_device_usage& usage);

}  // namespace prof::cuda
