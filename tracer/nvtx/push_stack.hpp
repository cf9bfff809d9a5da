#pragma once

#include <prof/types.h>

#include <algorithm>
#include <vector>

#include "tracer/nvtx/domains.hpp"

namespace prof::nvtx {

// The ranges that a thread has pushed. In NVTX each domain is a stack of its own.
class PushStack {
 public:
  struct Entry {
    const Domain* domain;
    prof_token token;
    int level;
  };

  static PushStack& of_this_thread();

  Entry& push(const Domain* domain) {
    const auto outer = innermost(domain);
    const int level = outer != entries_.rend() ? outer->level + 1 : 0;
    Entry& entry = entries_.emplace_back();
    entry.domain = domain;
    entry.level = level;
    return entry;
  }

  // Null if the domain has none. Valid until the next push() or remove().
  const Entry* top(const Domain* domain) {
    const auto found = innermost(domain);
    return found != entries_.rend() ? &*found : nullptr;
  }
  void remove(const Entry* entry) { entries_.erase(entries_.begin() + (entry - entries_.data())); }

 private:
  std::vector<Entry>::reverse_iterator innermost(const Domain* domain) {
    return std::ranges::find(entries_.rbegin(), entries_.rend(), domain, &Entry::domain);
  }

  std::vector<Entry> entries_;
};

}  // namespace prof::nvtx
