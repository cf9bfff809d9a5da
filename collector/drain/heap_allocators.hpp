#pragma once

#include <cstdint>
#include <map>

#include "collector/tree/trace_builder.hpp"

namespace prof::drain {

// The allocators of libprof-heap in one process. They outlast its pools, as it outlasts an exec.
class HeapAllocators {
 public:
  // `sample_bytes` is 0 where every allocation is recorded.
  HeapAllocators(tree::TraceBuilder& builder, ProcessId process, std::uint64_t sample_bytes)
      : builder_(builder), process_(process), sample_bytes_(sample_bytes) {}

  tree::MemoryBuilder& find_or_add(std::uint64_t id);
  void free_all(std::int64_t time);
  void close();

 private:
  tree::TraceBuilder& builder_;
  ProcessId process_;
  std::uint64_t sample_bytes_;
  std::map<std::uint64_t, tree::MemoryBuilder*> by_id_;
};

}  // namespace prof::drain
