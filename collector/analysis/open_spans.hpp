#pragma once

#include <algorithm>
#include <cstdint>
#include <queue>

namespace prof::analysis {

// Turns spans that come in order of start into begins and ends in order of time. The listener gets
// pass(from, to) for the time between them, and change(tag, 1 or -1) for each.
template <class Tag, class Listener>
class OpenSpans {
 public:
  explicit OpenSpans(Listener& listener) : listener_(listener) {}

  void add(std::int64_t start, std::int64_t end, Tag tag) {
    pass_until(start);
    listener_.change(tag, 1);
    ends_.push({end, tag});
  }

  void pass_until(std::int64_t time) {
    for (; !ends_.empty() && ends_.top().time <= time; ends_.pop()) {
      advance(ends_.top().time);
      listener_.change(ends_.top().tag, -1);
    }
    advance(time);
  }

 private:
  struct End {
    std::int64_t time;
    Tag tag;

    bool operator<(const End& other) const { return time > other.time; }
  };

  void advance(std::int64_t time) {
    if (time <= now_) return;
    listener_.pass(now_, time);
    now_ = time;
  }

  Listener& listener_;
  std::priority_queue<End> ends_;
  std::int64_t now_ = 0;
};

}  // namespace prof::analysis
