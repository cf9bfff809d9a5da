#pragma once

#include <prof/plugin.h>

namespace prof::opencl {

// A stream is a cl_command_queue. OpenCL has no default one, nor a current device, so those are
// the plug-in's own.
void add_device_entries(prof_plugin& table);

}  // namespace prof::opencl
