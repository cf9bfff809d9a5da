#pragma once

#include <absl/container/flat_hash_set.h>

#include "memstats/diagnosis/moment.hpp"

namespace prof::memstats {

// Tells which blocks a verdict is about.
class Culprits {
 public:
  Culprits(const MemoryFailure& failure, SiteNames& names);

  bool has(const store::MemoryRow& block);

 private:
  // Its blocks are to blame if they were made after this.
  [[nodiscard]] std::int64_t blamed_after(const Site& site) const;

  SiteNames& names_;
  std::span<const Blamed> sites_;
  absl::flat_hash_set<std::uint64_t> addresses_;
  absl::flat_hash_map<store::SiteId, std::int64_t> known_;
};

}  // namespace prof::memstats
