#include "collector/drain/heap_allocators.hpp"

#include "tracer/wire/stack_calls.hpp"

namespace prof::drain {

tree::MemoryBuilder& HeapAllocators::find_or_add(std::uint64_t id) {
  tree::MemoryBuilder*& memory = by_id_[id];
  if (memory != nullptr) return *memory;
  const bool is_heap = id == wire::kHeapAllocator;
  memory = &builder_.add_allocator({.process = process_,
                                    .name = is_heap ? "heap" : "mmap",
                                    .sample_bytes = is_heap ? sample_bytes_ : 0});
  // A child frees what its parent allocated, and that is no anomaly.
  memory->stop_checking();
  if (is_heap) {
    memory->expect_small_blocks();
    memory->writer().space_checkpoints_widely();
  }
  return *memory;
}

void HeapAllocators::free_all(std::int64_t time) {
  for (const auto& [id, memory] : by_id_) memory->replace_all(time, {});
}

void HeapAllocators::close() {
  for (const auto& [id, memory] : std::exchange(by_id_, {})) builder_.close_allocator(*memory);
}

}  // namespace prof::drain
