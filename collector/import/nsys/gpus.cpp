#include "collector/import/nsys/gpus.hpp"

namespace prof::import::nsys {
namespace {

constexpr std::int64_t kAnyProcess = -1;

prof_device_info info_of(TableRows& row) {
  prof_device_info info{};
  row.text("name").copy(info.name, sizeof info.name - 1);
  info.is_gpu = 1;
  info.is_integrated = row.find("isDiscrete") == 0 ? 1 : 0;
  info.compute_major = row.number("computeMajor");
  info.compute_minor = row.number("computeMinor");
  info.has_fp16 = std::pair(info.compute_major, info.compute_minor) >=
                          std::pair<std::int64_t, std::int64_t>(5, 3)
                      ? 1
                      : 0;
  info.has_bf16 = info.compute_major >= 8 ? 1 : 0;
  info.memory_bytes = row.number("totalMemory");
  info.sm_count = row.number("smCount");
  info.warp_size = row.number<std::uint16_t>("threadsPerWarp");
  info.max_threads_per_block = row.number("maxThreadsPerBlock");
  info.max_threads_per_sm = row.number<std::uint16_t>("maxWarpsPerSm") * info.warp_size;
  info.max_blocks_per_sm = row.number("maxBlocksPerSm");
  info.max_registers_per_block = row.number("maxRegistersPerBlock");
  info.max_registers_per_sm = row.number("maxRegistersPerSm");
  info.max_shared_bytes_per_block = row.number("maxShmemPerBlock");
  info.max_shared_bytes_per_block_opt_in = row.number("maxShmemPerBlockOptin");
  info.max_shared_bytes_per_sm = row.number("maxShmemPerSm");
  info.max_grid[0] = row.number("maxGridDimX");
  info.max_grid[1] = row.number("maxGridDimY");
  info.max_grid[2] = row.number("maxGridDimZ");
  return info;
}

}  // namespace

Gpus::Gpus(Session& session) {
  for (TableRows row = session.rows("TARGET_INFO_GPU"); row.next();) {
    const std::int64_t id = row.number("id");
    by_id_[id] = info_of(row);
    ids_.try_emplace({kAnyProcess, row.find("cuDevice").value_or(id)}, id);
  }
  for (TableRows row = session.rows("TARGET_INFO_CUDA_DEVICE"); row.next();)
    ids_[{row.number("pid"), row.number("cudaId")}] = row.number("gpuId");
}

const prof_device_info* Gpus::find(std::int64_t pid, std::int64_t ordinal) const {
  auto id = ids_.find({pid, ordinal});
  if (id == ids_.end()) id = ids_.find({kAnyProcess, ordinal});
  const auto found = by_id_.find(id != ids_.end() ? id->second : ordinal);
  return found != by_id_.end() ? &found->second : nullptr;
}

}  // namespace prof::import::nsys
