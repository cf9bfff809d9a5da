// Gives each instant of a device's time to work or to a cause of idleness, and to a problem.
#pragma once

#include "collector/doctor/steps.hpp"

namespace prof::doctor {

struct DeviceVerdict {
  DeviceTime time;  // without its device and rank
  std::vector<Finding> findings;
};

// `streams` are the device's tracks. Empty if they have no work.
std::optional<DeviceVerdict> examine_device(Timeline& timeline, const Steps& steps,
                                            const std::vector<TrackId>& streams,
                                            const DoctorOptions& options);

// For a process with no device: what held its threads up.
std::vector<Finding> examine_host(Timeline& timeline, const Steps& steps);

}  // namespace prof::doctor
