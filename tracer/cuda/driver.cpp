#include "tracer/cuda/driver.hpp"

#include <cuda.h>

#include <cmath>
#include <map>
#include <mutex>

#include "tracer/cuda/cupti_library.hpp"
#include "tracer/cuda/device_node.hpp"
#include "tracer/cuda/nvml.hpp"
#include "tracer/devices/backend.hpp"

namespace prof::cuda {
namespace {

using backend::Failure;
using backend::kEntry;
using backend::Symbol;

void* open_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw Failure("there is no NVIDIA driver (libcuda.so.1 was not found)");
  return library;
}

bool is_driver_loaded() { return dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) != nullptr; }

// By the names of their first versions, which every later driver keeps.
struct Driver {
  void* library = open_driver();
  decltype(&cuInit) init = Symbol(library, "cuInit");
  decltype(&cuGetErrorString) error_string = Symbol(library, "cuGetErrorString");
  decltype(&cuDriverGetVersion) version = Symbol(library, "cuDriverGetVersion");
  decltype(&cuDeviceGetCount) device_count = Symbol(library, "cuDeviceGetCount");
  decltype(&cuDeviceGet) device = Symbol(library, "cuDeviceGet");
  decltype(&cuDeviceGetName) name = Symbol(library, "cuDeviceGetName");
  decltype(&cuDeviceGetUuid) uuid = Symbol(library, "cuDeviceGetUuid");
  decltype(&cuDeviceTotalMem) total_memory = Symbol(library, "cuDeviceTotalMem_v2");
  decltype(&cuDeviceGetAttribute) attribute = Symbol(library, "cuDeviceGetAttribute");
  decltype(&cuDevicePrimaryCtxRetain) retain_context = Symbol(library, "cuDevicePrimaryCtxRetain");
  decltype(&cuCtxGetCurrent) get_context = Symbol(library, "cuCtxGetCurrent");
  decltype(&cuCtxSetCurrent) set_context = Symbol(library, "cuCtxSetCurrent");
  CUresult (*context_device)(CUdevice*) = Symbol(library, "cuCtxGetDevice");
  CUresult (*wait_for_context)() = Symbol(library, "cuCtxSynchronize");
  decltype(&cuEventCreate) create_event = Symbol(library, "cuEventCreate");
  decltype(&cuEventRecord) record_event = Symbol(library, "cuEventRecord");
  decltype(&cuEventSynchronize) wait_for_event = Symbol(library, "cuEventSynchronize");
  decltype(&cuEventElapsedTime) elapsed = Symbol(library, "cuEventElapsedTime");
  decltype(&cuEventDestroy) destroy_event = Symbol(library, "cuEventDestroy_v2");
  decltype(&cuStreamSynchronize) wait_for_stream = Symbol(library, "cuStreamSynchronize");
  decltype(&cuStreamQuery) query_stream = Symbol(library, "cuStreamQuery");
  decltype(&cuStreamIsCapturing) query_capture = Symbol(library, "cuStreamIsCapturing");
  CUresult (*start_profiler)() = Symbol(library, "cuProfilerStart");
  CUresult (*stop_profiler)() = Symbol(library, "cuProfilerStop");
};

const Driver& driver() {
  static const Driver instance;
  return instance;
}

void check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char* text = nullptr;
  driver().error_string(result, &text);
  throw Failure(std::string(text != nullptr ? text : "unknown error") + " (CUDA error " +
                std::to_string(result) + ")");
}

CUdevice handle_of(std::uint32_t device) {
  CUdevice handle = 0;
  check(driver().device(&handle, static_cast<int>(device)));
  return handle;
}

struct Facts {
  prof_device_info info;
  CUuuid uuid;
};

Facts query_facts(CUdevice device) {
  const auto attribute = [=](CUdevice_attribute which) {
    int value = 0;
    check(driver().attribute(&value, which, device));
    return value;
  };
  Facts facts{};
  prof_device_info& info = facts.info;
  std::size_t memory_bytes = 0;
  check(driver().name(info.name, sizeof info.name, device));
  check(driver().uuid(&facts.uuid, device));
  check(driver().total_memory(&memory_bytes, device));
  info.is_gpu = 1;
  info.memory_bytes = info.max_allocation_bytes = static_cast<std::int64_t>(memory_bytes);
  info.compute_major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  info.compute_minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  info.sm_count = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  info.is_integrated = attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED);
  info.is_multi_gpu_board = attribute(CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD);
  info.warp_size = attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE);
  info.max_threads_per_block = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  info.max_threads_per_sm = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  info.max_blocks_per_sm = attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR);
  info.max_registers_per_block = attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);
  info.max_registers_per_sm = attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR);
  info.max_shared_bytes_per_block = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  info.max_shared_bytes_per_block_opt_in =
      attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  info.max_shared_bytes_per_sm =
      attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
  info.reserved_shared_bytes_per_block =
      attribute(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK);
  info.max_grid[0] = attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X);
  info.max_grid[1] = attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y);
  info.max_grid[2] = attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z);
  info.has_fp16 = info.compute_major * 10 + info.compute_minor >= 53 ? 1 : 0;
  info.has_bf16 = info.compute_major >= 8 ? 1 : 0;
  info.min_chunk_bytes = 256;  // what cudaMalloc aligns to
  backend::set_text(info.runtime_version, "CUDA " + std::to_string(driver_version() / 1000) + "." +
                                              std::to_string(driver_version() % 1000 / 10));
  return facts;
}

// Kept, since the driver no longer answers while the process exits.
const Facts& facts_of(std::uint32_t device) {
  static std::mutex mutex;
  static auto* const known = new std::map<std::uint32_t, Facts>;
  const std::scoped_lock lock(mutex);
  auto found = known->find(device);
  if (found == known->end()) found = known->emplace(device, query_facts(handle_of(device))).first;
  return found->second;
}

void setup() {
  // Inside a traced program the driver has been started, and may be past answering cuInit().
  if (loaded_cupti() == nullptr) initialize_driver();
}

void count_devices(std::uint32_t* count) { *count = query_device_count(); }

CUcontext current_context() {
  CUcontext context = nullptr;
  check(driver().get_context(&context));
  return context;
}

void get_device(std::uint32_t* device) {
  CUdevice handle = 0;
  if (current_context() != nullptr) check(driver().context_device(&handle));
  *device = static_cast<std::uint32_t>(handle);
}

void set_device(std::uint32_t device) {
  CUcontext context = nullptr;
  check(driver().retain_context(&context, handle_of(device)));
  check(driver().set_context(context));
}

void wait_for_device(std::uint32_t device) {
  CUcontext before = current_context();
  set_device(device);
  const CUresult result = driver().wait_for_context();
  check(driver().set_context(before));
  check(result);
}

void create_event(void** event) {
  if (current_context() == nullptr) set_device(0);
  check(driver().create_event(reinterpret_cast<CUevent*>(event), CU_EVENT_DEFAULT));
}

void record_event(void* event, void* stream) {
  check(driver().record_event(static_cast<CUevent>(event), static_cast<CUstream>(stream)));
}

void wait_for_event(void* event) { check(driver().wait_for_event(static_cast<CUevent>(event))); }
void destroy_event(void* event) { check(driver().destroy_event(static_cast<CUevent>(event))); }
void wait_for_stream(void* stream) {
  check(driver().wait_for_stream(static_cast<CUstream>(stream)));
}

void elapsed_ns(void* start, void* end, std::int64_t* ns) {
  float ms = 0;
  check(driver().elapsed(&ms, static_cast<CUevent>(start), static_cast<CUevent>(end)));
  *ns = std::llround(static_cast<double>(ms) * 1e6);
}

void query_stream(void* stream, int* is_idle) {
  const CUresult result = driver().query_stream(static_cast<CUstream>(stream));
  if (result != CUDA_ERROR_NOT_READY) check(result);
  *is_idle = result == CUDA_SUCCESS ? 1 : 0;
}

void query_capture(void* stream, int* is_capturing) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  check(driver().query_capture(static_cast<CUstream>(stream), &status));
  *is_capturing = status != CU_STREAM_CAPTURE_STATUS_NONE ? 1 : 0;
}

void start_profiler() { check(driver().start_profiler()); }
void stop_profiler() { check(driver().stop_profiler()); }

void describe_device(std::uint32_t device, prof_device_info* info) {
  *info = query_device(device);
  backend::set_text(info->driver_version, nvml_driver_version());
  if (const Cupti* cupti = loaded_cupti()) {
    backend::set_text(info->library_version, "CUPTI " + std::to_string(cupti->version));
  }
}

void measure_device(std::uint32_t device, prof_device_usage* usage) {
  nvml_measure(facts_of(device).uuid.bytes, *usage);
}

}  // namespace

void initialize_driver() { check(driver().init(0)); }

bool has_driver() { return is_driver_loaded() || has_device_node(); }

bool is_driver_started() {
  int count = 0;
  return is_driver_loaded() && driver().device_count(&count) == CUDA_SUCCESS;
}

int driver_version() {
  int version = 0;
  check(driver().version(&version));
  return version;
}

prof_device_info query_device(std::uint32_t device) { return facts_of(device).info; }

std::uint32_t query_device_count() {
  int count = 0;
  check(driver().device_count(&count));
  return static_cast<std::uint32_t>(count);
}

void add_device_entries(prof_plugin& table) {
  table.setup = kEntry<setup>;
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
  table.query_stream = kEntry<query_stream>;
  table.query_capture = kEntry<query_capture>;
  table.wait_for_device = kEntry<wait_for_device>;
  table.start_vendor_profiler = kEntry<start_profiler>;
  table.stop_vendor_profiler = kEntry<stop_profiler>;
  table.describe_device = kEntry<describe_device>;
  table.measure_device = kEntry<measure_device>;
}

}  // namespace prof::cuda
