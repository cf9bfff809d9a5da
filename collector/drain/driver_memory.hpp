#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <string>

#include "collector/tree/trace_builder.hpp"

namespace prof::drain {

// What one plug-in's runtime allocates, as an allocator for each place and kind of memory. Its
// records can be late, so a free may come before its allocation, or after the next at its address.
class DriverMemory {
 public:
  DriverMemory(tree::TraceBuilder& builder, ProcessId process)
      : builder_(builder), process_(process) {}

  void allocate(const std::string& name, const std::string& place, const store::MemoryRow& block);
  void free(const store::MemoryRow& call);
  void close();

 private:
  struct Live {
    tree::MemoryBuilder* memory;
    std::int64_t since;
  };

  tree::TraceBuilder& builder_;
  ProcessId process_;
  std::map<std::pair<std::string, std::string>, tree::MemoryBuilder*> allocators_;
  absl::flat_hash_map<std::uint64_t, Live> live_;
  absl::flat_hash_map<std::uint64_t, store::MemoryRow> early_frees_;
};

}  // namespace prof::drain
