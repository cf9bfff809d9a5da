#pragma once

#include <string>

#include "tracer/opencl/api.hpp"

namespace prof::opencl {

struct Build {
  cl_program program;
  std::uint32_t number;
  cl_device_id device;  // null for all of the program's
  std::string command;
  bool has_failed;
};

// Makes a program a kernel group, with its source, and with its log if it failed to build. Its
// binary is left alone, since asking for that makes some drivers compile again.
void attach_program(const Build& build);

}  // namespace prof::opencl
