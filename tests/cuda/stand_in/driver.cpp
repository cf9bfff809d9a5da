// The driver and NVML, for one GPU with the limits of an H100.
#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "tests/cuda/stand_in/stand_in.hpp"

namespace stand_in {
namespace {

std::atomic<bool> started;
constexpr unsigned long long kMemoryBytes = 80ULL << 30;

CUresult answer() {
  if (callback_depth > 0) violation("the driver was called from a callback");
  return started ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

}  // namespace

}  // namespace stand_in

using stand_in::answer;

// NOLINTBEGIN(readability-*): these are NVIDIA's names.
extern "C" {

CUresult cuInit(unsigned) {
  if (stand_in::started) return answer();
  if (const char* path = std::getenv("CUDA_INJECTION64_PATH")) {
    void* library = dlopen(path, RTLD_NOW);
    if (library == nullptr) stand_in::violation(dlerror());
    ++stand_in::callback_depth;  // The driver is not ready to be called.
    const int result = reinterpret_cast<int (*)()>(dlsym(library, "InitializeInjection"))();
    --stand_in::callback_depth;
    if (result != 1) stand_in::violation("the injection failed, and with it the program");
  }
  stand_in::started = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) { return *version = 13000, CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult, const char** text) {
  return *text = "not supported by the stand-in", CUDA_SUCCESS;
}
CUresult cuDeviceGetCount(int* count) { return *count = 1, answer(); }
CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return *device = ordinal, ordinal == 0 ? answer() : CUDA_ERROR_INVALID_DEVICE;
}
CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  return std::strncpy(name, "Stand-in GPU", static_cast<std::size_t>(size)), answer();
}
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  return *bytes = stand_in::kMemoryBytes, answer();
}
CUresult cuCtxGetCurrent(CUcontext* context) { return *context = nullptr, answer(); }

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return *value = 9, answer();
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      return *value = 132, answer();
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR:
      return *value = 32, answer();
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK:
      return *value = 1024, answer();
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
      return *value = 2048, answer();
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR:
      return *value = 65536, answer();
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK:
      return *value = 49152, answer();
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return *value = 232448, answer();
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
      return *value = 233472, answer();
    default:
      return *value = 0, answer();
  }
}

// The plug-in asks for these by the names of their first versions.
#define BY_NAME(name, ...)                          \
  CUresult stand_in_##name(__VA_ARGS__) asm(#name); \
  CUresult stand_in_##name(__VA_ARGS__)
#define UNSUPPORTED(name)                \
  CUresult stand_in_##name() asm(#name); \
  CUresult stand_in_##name() { return answer(), CUDA_ERROR_NOT_SUPPORTED; }

BY_NAME(cuDeviceGetUuid, CUuuid* uuid, CUdevice) {
  for (int index = 0; index < 16; ++index) uuid->bytes[index] = static_cast<char>(index * 0x11);
  return answer();
}
UNSUPPORTED(cuDevicePrimaryCtxRetain)
UNSUPPORTED(cuCtxSetCurrent)
UNSUPPORTED(cuCtxGetDevice)
UNSUPPORTED(cuCtxSynchronize)
UNSUPPORTED(cuEventCreate)
UNSUPPORTED(cuEventRecord)
UNSUPPORTED(cuEventSynchronize)
UNSUPPORTED(cuEventElapsedTime)
UNSUPPORTED(cuEventDestroy_v2)
UNSUPPORTED(cuStreamSynchronize)
UNSUPPORTED(cuStreamQuery)
UNSUPPORTED(cuStreamIsCapturing)
UNSUPPORTED(cuProfilerStart)
UNSUPPORTED(cuProfilerStop)

int nvmlInit_v2() { return 0; }
int nvmlSystemGetDriverVersion(char* text, unsigned size) {
  return std::strncpy(text, "580.00", size), 0;
}
int nvmlDeviceGetHandleByUUID(const char* uuid, void**) {
  return std::strcmp(uuid, "GPU-00112233-4455-6677-8899-aabbccddeeff");
}
int nvmlDeviceGetUtilizationRates(void*, unsigned* rates) { return rates[0] = 42, rates[1] = 7, 0; }

int nvmlDeviceGetMemoryInfo(void*, unsigned long long* memory) {
  memory[0] = stand_in::kMemoryBytes;
  memory[2] = 1ULL << 30;
  memory[1] = memory[0] - memory[2];
  return 0;
}
}
// NOLINTEND(readability-*)
