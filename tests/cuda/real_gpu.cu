#include <cuda_profiler_api.h>
#include <cuda_runtime.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "gpu.hpp"

// CUPTI reports a module's variables as it does allocations.
__device__ int variable = 1;

__global__ void tiny(long long /*unused*/) {}

__global__ void fault(long long address) { *reinterpret_cast<volatile int*>(address) = variable; }

__device__ void pass(long long ns) {
  const auto now = [] {
    long long time = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
  };
  for (const long long end = now() + ns; now() < end;) {
  }
}

__global__ void spin(long long /*unused*/) { pass(1'000'000); }
__global__ void hang(long long /*unused*/) { pass(60'000'000'000); }

namespace gpu {
namespace {

constexpr int kDefaultSharedBytes = 48 << 10;

void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
  std::exit(70);
}

cudaStream_t of(Stream stream) { return static_cast<cudaStream_t>(stream); }

void allow(int shared_bytes) {
  if (shared_bytes > kDefaultSharedBytes)
    check(cudaFuncSetAttribute(tiny, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
}

}  // namespace

void start() { check(cudaSetDevice(0)); }

void reset() {
  check(cudaDeviceReset());
  start();
}

Stream create_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

bool launch(Kernel kernel, Stream stream, int blocks, int threads, int shared_bytes) {
  void (*const kernels[])(long long) = {tiny, spin, hang, fault};
  allow(shared_bytes);
  kernels[static_cast<int>(kernel)]<<<blocks, threads, shared_bytes, of(stream)>>>(8);
  return cudaGetLastError() == cudaSuccess;
}

double occupancy(int threads, int shared_bytes) {
  int blocks = 0;
  int limit = 0;
  allow(shared_bytes);
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, tiny, threads, shared_bytes));
  check(cudaDeviceGetAttribute(&limit, cudaDevAttrMaxThreadsPerMultiProcessor, 0));
  return static_cast<double>(blocks * threads) / limit;
}

void* allocate(std::size_t bytes) {
  void* block = nullptr;
  cudaMalloc(&block, bytes);
  return cudaGetLastError() == cudaSuccess ? block : nullptr;
}

void release(void* block) { check(cudaFree(block)); }

void* allocate_async(std::size_t bytes, Stream stream) {
  void* block = nullptr;
  check(cudaMallocAsync(&block, bytes, of(stream)));
  return block;
}

void release_async(void* block, Stream stream) { check(cudaFreeAsync(block, of(stream))); }

void copy(Direction direction, void* target, const void* source, std::size_t bytes, Stream stream) {
  const cudaMemcpyKind kinds[] = {cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost,
                                  cudaMemcpyDeviceToDevice};
  check(cudaMemcpyAsync(target, source, bytes, kinds[static_cast<int>(direction)], of(stream)));
}

void fill(void* block, int value, std::size_t bytes, Stream stream) {
  check(cudaMemsetAsync(block, value, bytes, of(stream)));
}

void make_wait(Stream waiting, Stream other) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  check(cudaEventRecord(event, of(other)));
  check(cudaStreamWaitEvent(of(waiting), event));
  check(cudaEventDestroy(event));
}

bool wait(Stream stream) { return cudaStreamSynchronize(of(stream)) == cudaSuccess; }
bool wait_for_all() { return cudaDeviceSynchronize() == cudaSuccess; }

void begin_capture(Stream stream) {
  check(cudaStreamBeginCapture(of(stream), cudaStreamCaptureModeGlobal));
}

Graph end_capture(Stream stream) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check(cudaStreamEndCapture(of(stream), &graph));
  check(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  check(cudaGraphDestroy(graph));
  return executable;
}

void replay(Graph graph, Stream stream) {
  check(cudaGraphLaunch(static_cast<cudaGraphExec_t>(graph), of(stream)));
}

bool load_ptx(const char* ptx) {
  using Load = int (*)(void**, const void*);
  void* module = nullptr;
  return reinterpret_cast<Load>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuModuleLoadData"))(
             &module, ptx) == 0;
}

void start_profiler() { check(cudaProfilerStart()); }
void stop_profiler() { check(cudaProfilerStop()); }

}  // namespace gpu
