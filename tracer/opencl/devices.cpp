#include "tracer/opencl/devices.hpp"

#include <utility>

#include "tracer/devices/backend.hpp"
#include "tracer/opencl/layer.hpp"

namespace prof::opencl {
namespace {

using backend::kEntry;

thread_local std::uint32_t current_device = 0;

cl_device_id handle_of(std::uint32_t device) {
  if (device >= all_devices().size())
    throw backend::Failure("there is no device " + std::to_string(device));
  return all_devices()[device];
}

cl_command_queue queue_of(void* stream) {
  if (stream == nullptr) throw backend::Failure("it has no default queue; give a cl_command_queue");
  return static_cast<cl_command_queue>(stream);
}

// An event here holds the marker that was last recorded in it.
cl_event& marker_of(void* event) { return *static_cast<cl_event*>(event); }

void forget_marker(void* event) {
  if (cl_event marker = std::exchange(marker_of(event), nullptr)) api.clReleaseEvent(marker);
}

void count_devices(std::uint32_t* count) {
  *count = static_cast<std::uint32_t>(all_devices().size());
}
void get_device(std::uint32_t* device) { *device = current_device; }

void set_device(std::uint32_t device) {
  handle_of(device);
  current_device = device;
}

void create_event(void** event) { *event = new cl_event{}; }

void record_event(void* event, void* stream) {
  forget_marker(event);
  check(api.clEnqueueMarkerWithWaitList(queue_of(stream), 0, nullptr, &marker_of(event)));
}

void wait_for_event(void* event) {
  if (marker_of(event) != nullptr) check(api.clWaitForEvents(1, &marker_of(event)));
}

void destroy_event(void* event) {
  forget_marker(event);
  delete &marker_of(event);
}

void elapsed_ns(void* start, void* end, std::int64_t* ns) {
  const auto time_of = [](void* event) {
    cl_ulong time = 0;
    const cl_int error = api.clGetEventProfilingInfo(marker_of(event), CL_PROFILING_COMMAND_END,
                                                     sizeof time, &time, nullptr);
    if (error == CL_PROFILING_INFO_NOT_AVAILABLE)
      throw backend::Failure("the queue was made without CL_QUEUE_PROFILING_ENABLE");
    check(error);
    return time;
  };
  *ns = static_cast<std::int64_t>(time_of(end) - time_of(start));
}

void wait_for_stream(void* stream) { check(api.clFinish(queue_of(stream))); }

// OpenCL has no call for it, so this is for the queues that the layer has seen.
void wait_for_device(std::uint32_t device) {
  if (layer == nullptr)
    throw backend::Failure(
        "its queues are known only under prof run, or in a program with a Profiler");
  std::vector<cl_command_queue> queues;
  layer->queues.for_each([&](cl_command_queue queue, const Queue& facts) {
    if (facts.device == device && api.clRetainCommandQueue(queue) == CL_SUCCESS)
      queues.push_back(queue);
  });
  cl_int error = CL_SUCCESS;
  for (cl_command_queue queue : queues) {
    error = std::min(error, api.clFinish(queue));
    api.clReleaseCommandQueue(queue);
  }
  check(error);
}

void describe_device(std::uint32_t device, prof_device_info* info) {
  cl_device_id handle = handle_of(device);
  const auto text = [=](cl_device_info what) {
    return info_of<std::string>(api.clGetDeviceInfo, handle, what);
  };
  const auto wide = [=](cl_device_info what) {
    return static_cast<std::int64_t>(info_of<cl_ulong>(api.clGetDeviceInfo, handle, what));
  };
  const auto narrow = [=](cl_device_info what) {
    return info_of<cl_uint>(api.clGetDeviceInfo, handle, what);
  };
  backend::set_text(info->name, text(CL_DEVICE_NAME));
  backend::set_text(info->driver_version, text(CL_DRIVER_VERSION));
  const std::string version = text(CL_DEVICE_VERSION);  // "OpenCL 3.0", then the vendor's words
  backend::set_text(info->runtime_version, version.substr(0, version.find(' ', sizeof "OpenCL")));
  info->is_gpu = (wide(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0 ? 1 : 0;
  info->memory_bytes = wide(CL_DEVICE_GLOBAL_MEM_SIZE);
  info->sm_count = narrow(CL_DEVICE_MAX_COMPUTE_UNITS);
  info->is_integrated = narrow(CL_DEVICE_HOST_UNIFIED_MEMORY);
  info->max_threads_per_block = wide(CL_DEVICE_MAX_WORK_GROUP_SIZE);
  info->max_shared_bytes_per_block = wide(CL_DEVICE_LOCAL_MEM_SIZE);
  info->has_fp16 = text(CL_DEVICE_EXTENSIONS).contains("cl_khr_fp16") ? 1 : 0;
  info->min_chunk_bytes = narrow(CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8;
  info->max_allocation_bytes = wide(CL_DEVICE_MAX_MEM_ALLOC_SIZE);
}

}  // namespace

void add_device_entries(prof_plugin& table) {
  table.setup = kEntry<load_api>;
  table.count_devices = kEntry<count_devices>;
  table.list_devices = kEntry<backend::list_devices_in_order>;
  table.get_device = kEntry<get_device>;
  table.set_device = kEntry<set_device>;
  table.create_event = kEntry<create_event>;
  table.record_event = kEntry<record_event>;
  table.wait_for_event = kEntry<wait_for_event>;
  table.destroy_event = kEntry<destroy_event>;
  table.elapsed_ns = kEntry<elapsed_ns>;
  table.wait_for_stream = kEntry<wait_for_stream>;
  table.wait_for_device = kEntry<wait_for_device>;
  table.describe_device = kEntry<describe_device>;
}

}  // namespace prof::opencl
