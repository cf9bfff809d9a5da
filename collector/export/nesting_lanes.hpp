#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <queue>
#include <vector>

namespace prof::exporters {

// Chrome's format needs the spans of a thread to nest. This puts a span on its parent's lane
// where it nests there, and otherwise on the lowest lane that is empty at its start.
class NestingLanes {
 public:
  // Spans come in order of start, each parent before its children.
  std::uint32_t place(std::int64_t start, std::int64_t end,
                      std::optional<std::uint32_t> parent_lane) {
    if (parent_lane) {
      std::vector<std::int64_t>& open = open_ends_[*parent_lane];
      // A span of no length may sit at the very end of another.
      while (!open.empty() && open.back() <= start && open.back() < end) open.pop_back();
      if (!open.empty() && end <= open.back()) {
        if (end > start) open.push_back(end);
        return *parent_lane;
      }
    }
    for (; !busy_.empty() && busy_.top().first <= start; busy_.pop())
      empty_.push(busy_.top().second);
    if (empty_.empty()) {
      empty_.push(static_cast<std::uint32_t>(open_ends_.size()));
      open_ends_.emplace_back();
    }
    const std::uint32_t lane = empty_.top();
    empty_.pop();
    busy_.emplace(end, lane);
    open_ends_[lane].assign(1, end);
    return lane;
  }

 private:
  template <class Item>
  using LowestFirst = std::priority_queue<Item, std::vector<Item>, std::greater<>>;

  std::vector<std::vector<std::int64_t>> open_ends_;
  LowestFirst<std::pair<std::int64_t, std::uint32_t>> busy_;  // until when, and which
  LowestFirst<std::uint32_t> empty_;
};

}  // namespace prof::exporters
