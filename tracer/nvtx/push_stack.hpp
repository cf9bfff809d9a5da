#pragma once

#include <prof/types.h>

#include <algorithm>
#include <optional>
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
    return entries_.emplace_back(Entry{.domain = domain, .token = 0, .level = level});
  }

  std::optional<Entry> pop(const Domain* domain) {
    const auto found = innermost(domain);
    if (found == entries_.rend()) return std::nullopt;
    const Entry entry = *found;
    entries_.erase(std::next(found).base());
    return entry;
  }

 private:
  std::vector<Entry>::reverse_iterator innermost(const Domain* domain) {
    return std::ranges::find(entries_.rbegin(), entries_.rend(), domain, &Entry::domain);
  }

  std::vector<Entry> entries_;
};

}  // namespace prof::nvtx
