// Two streams and a graph, with nothing of prof's in it.   prof run -- prof-sample-streams
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <cstdlib>

namespace {

constexpr int kCount = 1 << 20;
constexpr int kBlock = 256;
constexpr int kRounds = 50;

void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
  std::exit(1);
}

__global__ void scale(float* values, float factor) {
  values[blockIdx.x * blockDim.x + threadIdx.x] *= factor;
}
__global__ void shift(float* values, float amount) {
  values[blockIdx.x * blockDim.x + threadIdx.x] += amount;
}

}  // namespace

int main() {
  constexpr int kHalf = kCount / 2;
  float* host = nullptr;
  float* device = nullptr;
  check(cudaMallocHost(&host, kCount * sizeof(float)));
  check(cudaMalloc(&device, kCount * sizeof(float)));
  for (int index = 0; index < kCount; ++index) host[index] = 1;
  cudaStream_t streams[2];
  for (cudaStream_t& stream : streams) check(cudaStreamCreate(&stream));

  // One half is copied while the other is computed.
  nvtxRangePushA("upload");
  for (int half = 0; half < 2; ++half) {
    float* part = device + half * kHalf;
    check(cudaMemcpyAsync(part, host + half * kHalf, kHalf * sizeof(float), cudaMemcpyHostToDevice,
                          streams[half]));
    scale<<<kHalf / kBlock, kBlock, 0, streams[half]>>>(part, 2);
  }
  check(cudaDeviceSynchronize());
  nvtxRangePop();

  nvtxRangePushA("capture round");
  cudaGraph_t graph = nullptr;
  check(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
  shift<<<kCount / kBlock, kBlock, 0, streams[0]>>>(device, 2);
  scale<<<kCount / kBlock, kBlock, 0, streams[0]>>>(device, 0.5F);
  check(cudaStreamEndCapture(streams[0], &graph));
  nvtxRangePop();
  cudaGraphExec_t replay = nullptr;
  check(cudaGraphInstantiateWithFlags(&replay, graph, 0));

  nvtxRangePushA("replay");
  for (int round = 0; round < kRounds; ++round) check(cudaGraphLaunch(replay, streams[0]));
  check(cudaMemcpyAsync(host, device, kCount * sizeof(float), cudaMemcpyDeviceToHost, streams[0]));
  check(cudaStreamSynchronize(streams[0]));
  nvtxRangePop();

  std::printf("%g\n", static_cast<double>(host[kCount - 1]));
  check(cudaFree(device));
  check(cudaFreeHost(host));
}
