#include "tracer/cuda/occupancy.hpp"

#include <cuda_occupancy.h>

#include <algorithm>
#include <cstdint>

namespace prof::cuda {

void add_occupancy(const CUpti_ActivityKernel9& kernel, const prof_device_info& device,
                   prof_work& work) {
  const auto threads = static_cast<int>(work.block[0] * work.block[1] * work.block[2]);
  if (threads <= 0 || device.sm_count <= 0 || device.warp_size <= 0 ||
      device.max_threads_per_sm <= 0)
    return;
  const std::int64_t warps = (threads + device.warp_size - 1) / device.warp_size;
  const float blocks = static_cast<float>(work.grid[0]) * static_cast<float>(work.grid[1]) *
                       static_cast<float>(work.grid[2]);
  work.blocks_per_sm = blocks / static_cast<float>(device.sm_count);
  work.warps_per_sm = work.blocks_per_sm * static_cast<float>(warps);

  cudaOccDeviceProp limits;
  limits.computeMajor = static_cast<int>(device.compute_major);
  limits.computeMinor = static_cast<int>(device.compute_minor);
  limits.maxThreadsPerBlock = static_cast<int>(device.max_threads_per_block);
  limits.maxThreadsPerMultiprocessor = static_cast<int>(device.max_threads_per_sm);
  limits.regsPerBlock = static_cast<int>(device.max_registers_per_block);
  limits.regsPerMultiprocessor = static_cast<int>(device.max_registers_per_sm);
  limits.warpSize = static_cast<int>(device.warp_size);
  limits.sharedMemPerBlock = static_cast<std::size_t>(device.max_shared_bytes_per_block);
  limits.sharedMemPerMultiprocessor = static_cast<std::size_t>(device.max_shared_bytes_per_sm);
  limits.numSms = static_cast<int>(device.sm_count);
  limits.sharedMemPerBlockOptin =
      static_cast<std::size_t>(device.max_shared_bytes_per_block_opt_in);
  limits.reservedSharedMemPerBlock =
      static_cast<std::size_t>(device.reserved_shared_bytes_per_block);

  cudaOccFuncAttributes function;
  function.maxThreadsPerBlock = limits.maxThreadsPerBlock;
  function.numRegs = kernel.registersPerThread;
  function.sharedSizeBytes = work.static_shared_bytes;
  // The kernel ran, so it was allowed the shared memory that it had. Otherwise a large one gives 0.
  function.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  function.maxDynamicSharedSizeBytes = work.dynamic_shared_bytes;
  function.numBlockBarriers = 1;

  cudaOccDeviceState state;
  if (kernel.isSharedMemoryCarveoutRequested != 0)
    state.carveoutConfig = kernel.sharedMemoryCarveoutRequested;

  cudaOccResult result{};
  if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &limits, &function, &state, threads,
                                              work.dynamic_shared_bytes) != CUDA_OCC_SUCCESS) {
    return;
  }
  work.occupancy =
      static_cast<float>(result.activeBlocksPerMultiprocessor * warps * device.warp_size) /
      static_cast<float>(device.max_threads_per_sm);
  work.achievable_occupancy =
      std::min(work.occupancy, work.warps_per_sm * static_cast<float>(device.warp_size) /
                                   static_cast<float>(device.max_threads_per_sm));
}

}  // namespace prof::cuda
