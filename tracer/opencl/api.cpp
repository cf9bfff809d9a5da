#include "tracer/opencl/api.hpp"

#include <algorithm>

#include "tracer/devices/backend.hpp"

namespace prof::opencl {

cl_icd_dispatch api{};

void load_api() {
  if (api.clGetPlatformIDs != nullptr) return;
  void* library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    throw backend::Failure("there is no OpenCL loader (libOpenCL.so.1 was not found)");
#define PROF_LOAD(name) api.name = backend::Symbol(library, #name)
  PROF_LOAD(clGetDeviceIDs);
  PROF_LOAD(clGetDeviceInfo);
  PROF_LOAD(clCreateContext);
  PROF_LOAD(clReleaseContext);
  PROF_LOAD(clCreateCommandQueue);
  PROF_LOAD(clEnqueueMarkerWithWaitList);
  PROF_LOAD(clFinish);
  PROF_LOAD(clWaitForEvents);
  PROF_LOAD(clGetEventProfilingInfo);
  PROF_LOAD(clReleaseEvent);
  PROF_LOAD(clGetPlatformIDs);
#undef PROF_LOAD
}

std::string_view error_name(cl_int error) {
#define PROF_NAME(name) \
  case name:            \
    return #name
  switch (error) {
    PROF_NAME(CL_DEVICE_NOT_AVAILABLE);
    PROF_NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    PROF_NAME(CL_OUT_OF_RESOURCES);
    PROF_NAME(CL_OUT_OF_HOST_MEMORY);
    PROF_NAME(CL_PROFILING_INFO_NOT_AVAILABLE);
    PROF_NAME(CL_BUILD_PROGRAM_FAILURE);
    PROF_NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    PROF_NAME(CL_INVALID_VALUE);
    PROF_NAME(CL_INVALID_CONTEXT);
    PROF_NAME(CL_INVALID_COMMAND_QUEUE);
    PROF_NAME(CL_INVALID_MEM_OBJECT);
    PROF_NAME(CL_INVALID_KERNEL);
    PROF_NAME(CL_INVALID_KERNEL_ARGS);
    PROF_NAME(CL_INVALID_WORK_DIMENSION);
    PROF_NAME(CL_INVALID_WORK_GROUP_SIZE);
    PROF_NAME(CL_INVALID_WORK_ITEM_SIZE);
    PROF_NAME(CL_INVALID_GLOBAL_WORK_SIZE);
    PROF_NAME(CL_INVALID_EVENT);
    PROF_NAME(CL_INVALID_EVENT_WAIT_LIST);
    PROF_NAME(CL_INVALID_OPERATION);
    PROF_NAME(CL_INVALID_BUFFER_SIZE);
    default:
      return "";
  }
#undef PROF_NAME
}

void check(cl_int error) {
  if (error == CL_SUCCESS) return;
  throw backend::Failure(error_name(error).empty() ? "OpenCL error " + std::to_string(error)
                                                   : std::string(error_name(error)));
}

const std::vector<cl_device_id>& all_devices() {
  // Never destroyed: queues are made and measured during exit too.
  static const auto* const devices = [] {
    auto* found = new std::vector<cl_device_id>;
    std::array<cl_platform_id, 32> platforms{};
    api.clGetPlatformIDs(platforms.size(), platforms.data(), nullptr);
    for (cl_platform_id platform : platforms) {
      cl_uint count = 0;
      if (platform == nullptr ||
          api.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS)
        continue;
      found->resize(found->size() + count);
      api.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, found->data() + found->size() - count,
                         nullptr);
    }
    return found;
  }();
  return *devices;
}

std::uint32_t number_of(cl_device_id device) {
  for (; device != nullptr;
       device = info_of<cl_device_id>(api.clGetDeviceInfo, device, CL_DEVICE_PARENT_DEVICE)) {
    const auto found = std::ranges::find(all_devices(), device);
    if (found != all_devices().end())
      return static_cast<std::uint32_t>(found - all_devices().begin());
  }
  return 0;
}

}  // namespace prof::opencl
