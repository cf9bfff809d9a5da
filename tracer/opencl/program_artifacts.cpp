#include "tracer/opencl/program_artifacts.hpp"

#include <ranges>

#include "tracer/opencl/layer.hpp"

namespace prof::opencl {
namespace {

cl_device_id first_device_of(cl_program program) {
  std::vector<cl_device_id> devices(
      std::max(info_of<cl_uint>(api.clGetProgramInfo, program, CL_PROGRAM_NUM_DEVICES), 1U));
  api.clGetProgramInfo(program, CL_PROGRAM_DEVICES, devices.size() * sizeof(cl_device_id),
                       static_cast<void*>(devices.data()), nullptr);
  return devices.front();
}

}  // namespace

void attach_program(const Build& build) {
  cl_device_id device = build.device != nullptr ? build.device : first_device_of(build.program);
  const std::string label = "opencl:" + std::to_string(number_of(device));
  const std::string name = "program " + std::to_string(build.number);
  const auto source = info_of<std::string>(api.clGetProgramInfo, build.program, CL_PROGRAM_SOURCE);
  const auto listed =
      info_of<std::string>(api.clGetProgramInfo, build.program, CL_PROGRAM_KERNEL_NAMES);
  std::vector<std::string> kernels;
  for (const auto kernel : std::views::split(listed, ';'))
    kernels.emplace_back(kernel.begin(), kernel.end());
  backend::describe_group(
      layer->host, {.device = label.c_str(), .name = name.c_str(), .program = build.number},
      kernels, source, info_of<std::string>(api.clGetDeviceInfo, device, CL_DEVICE_NAME));

  const auto attach = [&](prof_artifact_kind kind, const std::string& text, const char* failure) {
    const prof_artifact artifact{.kind = kind,
                                 .data = text.data(),
                                 .size = text.size(),
                                 .failure = failure,
                                 .command = build.command.c_str()};
    layer->host.attach_artifact(label.c_str(), name.c_str(), &artifact);
  };
  if (!source.empty()) attach(PROF_ARTIFACT_SOURCE, source, nullptr);
  if (!build.has_failed) return;
  const auto query_log = [=](cl_program program, auto... rest) {
    return api.clGetProgramBuildInfo(program, device, rest...);
  };
  attach(PROF_ARTIFACT_BINARY, info_of<std::string>(query_log, build.program, CL_PROGRAM_BUILD_LOG),
         "the program did not build");
}

}  // namespace prof::opencl
