/* Enough of CUDA's runtime, its driver and NVML for PyTorch's real caching allocator to run with no
 * GPU: one device of 4 GiB, whose addresses lead nowhere. It is preloaded, and stands in for
 * libcuda.so.1 and libnvidia-ml.so.1. */
#define _GNU_SOURCE
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

enum { kMaxSegments = 4096, kOutOfMemory = 2 };
static const size_t kDeviceBytes = (size_t)4 << 30;

static size_t used_bytes;
static struct {
  void* address;
  size_t bytes;
} segments[kMaxSegments];

static int take(size_t bytes) {
  if (bytes > kDeviceBytes - used_bytes) return kOutOfMemory;
  used_bytes += bytes;
  return 0;
}

/* Downwards, as the driver's mostly go, so the oldest segment is not also the lowest. */
static uintptr_t new_address(size_t bytes) {
  static uintptr_t lowest = (uintptr_t)0x7f << 40;
  return lowest -= bytes;
}

cudaError_t cudaMalloc(void** address, size_t bytes) {
  size_t slot = 0;
  while (slot < kMaxSegments && segments[slot].bytes != 0) ++slot;
  if (slot == kMaxSegments || take(bytes) != 0) return cudaErrorMemoryAllocation;
  segments[slot].bytes = bytes;
  *address = segments[slot].address = (void*)new_address(bytes);
  return cudaSuccess;
}

cudaError_t cudaFree(void* address) {
  for (size_t slot = 0; slot < kMaxSegments; ++slot) {
    if (segments[slot].address != address) continue;
    used_bytes -= segments[slot].bytes;
    segments[slot].bytes = 0;
  }
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  *free_bytes = kDeviceBytes - used_bytes;
  *total_bytes = kDeviceBytes;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp* properties, int device) {
  memset(properties, 0, sizeof *properties);
  properties->totalGlobalMem = kDeviceBytes;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
cudaError_t cudaDriverGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaSetDevice(int device) { return cudaSuccess; }
cudaError_t cudaGetLastError(void) { return cudaSuccess; }
cudaError_t cudaDeviceSynchronize(void) { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return cudaSuccess; }
cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode* mode) {
  return cudaSuccess;
}
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return *least = 0, *greatest = -1, cudaSuccess;
}
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus* status) {
  return *status = cudaStreamCaptureStatusNone, cudaSuccess;
}

/* A handle is its size. */
int cuMemCreate(uint64_t* handle, size_t bytes) { return *handle = bytes, take(bytes); }
int cuMemRelease(uint64_t handle) { return used_bytes -= handle, 0; }
int cuMemAddressReserve(uintptr_t* address, size_t bytes) {
  return *address = new_address(bytes), 0;
}
int cuDeviceGetAttribute(int* value) { return *value = 0, 0; }
int nvmlDeviceGetComputeRunningProcesses(void* device, unsigned* count) { return *count = 0, 0; }

static int succeed(void) { return 0; }
#define SUCCEEDS(name) int name(void) __attribute__((alias("succeed")))
SUCCEEDS(cuMemMap);
SUCCEEDS(cuMemUnmap);
SUCCEEDS(cuMemSetAccess);
SUCCEEDS(cuMemAddressFree);
SUCCEEDS(cuMemGetAllocationGranularity);
SUCCEEDS(cuMemExportToShareableHandle);
SUCCEEDS(cuMemImportFromShareableHandle);
SUCCEEDS(cuGetErrorString);
SUCCEEDS(nvmlInit_v2);
SUCCEEDS(nvmlDeviceGetHandleByPciBusId_v2);
SUCCEEDS(nvmlDeviceGetNvLinkRemoteDeviceType);
SUCCEEDS(nvmlDeviceGetNvLinkRemotePciInfo_v2);
SUCCEEDS(nvmlDeviceGetGpuFabricInfoV);
SUCCEEDS(nvmlSystemGetCudaDriverVersion_v2);

#if CUDART_VERSION >= 12050
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult* result) {
  *function = dlsym(RTLD_DEFAULT, name);
  if (*function == NULL) *function = (void*)succeed;
  return *result = cudaDriverEntryPointSuccess, cudaSuccess;
}
#endif
