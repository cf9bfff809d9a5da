#include "collector/drain/driver_memory.hpp"

namespace prof::drain {
namespace {

// Frees of what was allocated before the recording never find their block.
constexpr std::size_t kMaxEarlyFrees = 65536;

}  // namespace

void DriverMemory::allocate(const std::string& name, const std::string& place,
                            const store::MemoryRow& block) {
  tree::MemoryBuilder*& memory = allocators_[{name, place}];
  if (memory == nullptr) {
    memory = &builder_.add_allocator(
        {.process = process_, .name = name, .place = place, .is_driver = true});
  }
  if (const auto known = live_.find(block.address); known != live_.end()) {
    // The address has been used again since, and the later block is the one that may be live.
    if (known->second.since > block.time)
      return builder_.lose(process_, cause::kDeviceTime, 1, block.time);
    known->second.memory->free(block.time, block.address, {});
  }
  memory->allocate(block);
  live_[block.address] = {.memory = memory, .since = block.time};
  if (const auto early = early_frees_.extract(block.address)) free(early.mapped());
}

void DriverMemory::free(const store::MemoryRow& call) {
  const auto found = live_.find(call.address);
  if (found == live_.end()) {
    if (early_frees_.size() == kMaxEarlyFrees) early_frees_.clear();
    early_frees_[call.address] = call;
  } else if (call.time >= found->second.since) {
    found->second.memory->free(call.time, call.address, call.origin);
    live_.erase(found);
  }
}

void DriverMemory::close() {
  for (const auto& [key, memory] : allocators_) builder_.close_allocator(*memory);
  allocators_.clear();
  live_.clear();
}

}  // namespace prof::drain
