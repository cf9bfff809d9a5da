// Time by whom it is charged to.
#pragma once

#include <vector>

#include "collector/doctor/timeline.hpp"

namespace prof::doctor {

// A span, in the scope around it. With no name it is time outside any span, after `scope`.
struct Blame {
  // Stands for the time between one piece of device work and the next.
  static constexpr store::NameId kGap{UINT32_MAX - 1};

  store::NameId name = kNoName;
  store::NameId scope = kNoName;
  SpanId span{};

  static Blame of(const Interval& span) { return {.name = span.name, .span = span.id}; }
  // What the thread is in: the innermost span, the operation in its scope, or only the scope.
  static Blame innermost(const Thread& thread);
  static Blame operation(const Thread& thread);
  static Blame scope_of(const Thread& thread);
};

class Tally {
 public:
  void add(const Blame& blame, TimeRange range) { add(blame, range, length(range)); }
  void add(const Blame& blame, TimeRange range, std::int64_t time_ns);

  // Leaves of each what it has more of than `other`.
  void subtract(const Tally& other);
  void drop_below(std::int64_t time_ns);

  [[nodiscard]] std::int64_t total() const { return total_; }
  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] std::vector<Culprit> largest(Context& context, std::size_t most) const;

 private:
  // Charges in a row to one span.
  struct Run {
    SpanId span{};
    TimeRange range{};
    std::int64_t time_ns = -1;
  };
  struct Entry {
    std::int64_t time_ns = 0;
    std::int64_t count = 0;
    Run latest;
    Run costliest;
  };
  using Key = std::pair<store::NameId, store::NameId>;

  void forget_the_smaller_half();

  absl::flat_hash_map<Key, Entry> entries_;
  std::int64_t total_ = 0;
  std::int64_t count_ = 0;
};

}  // namespace prof::doctor
