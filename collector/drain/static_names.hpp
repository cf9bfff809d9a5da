#pragma once

#include <optional>
#include <vector>

#include "collector/tree/trace_builder.hpp"
#include "tracer/wire/pool.hpp"

namespace prof::drain {

// A kind from the wire. One that this version does not know counts as a plain scope.
Kind checked_kind(std::uint64_t number);

// The static names of a process, read from its pool as they are first used.
class StaticNames {
 public:
  StaticNames(const wire::Pool& pool, tree::TraceBuilder& builder)
      : pool_(pool), builder_(builder) {}

  std::optional<store::NameId> find(std::uint32_t index) {
    if (index >= names_.size()) [[unlikely]] {
      read_new_names();
      if (index >= names_.size()) return std::nullopt;
    }
    return names_[index];
  }

  // Empty unless it is of wire::kModuleKind. Valid until the next call.
  std::string_view module_text(std::uint32_t index);

 private:
  void read_new_names();

  wire::Pool pool_;
  tree::TraceBuilder& builder_;
  std::vector<store::NameId> names_;
  absl::flat_hash_map<std::size_t, std::string> modules_;
  std::size_t offset_ = 0;
};

}  // namespace prof::drain
