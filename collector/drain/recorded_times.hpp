#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>

namespace prof::drain {

constexpr const char* kRecordingCounter = "prof.recording";

// When a process, or a run, was not paused. It knows the latest few thousand changes.
class RecordedTimes {
 public:
  explicit RecordedTimes(bool starts_paused) : was_on_before_(!starts_paused) {}

  [[nodiscard]] bool includes(std::int64_t time) const {
    const auto after = changes_.upper_bound(time);
    return after != changes_.begin() ? std::prev(after)->second : was_on_before_;
  }
  [[nodiscard]] bool is_on() const { return includes(INT64_MAX); }
  [[nodiscard]] std::optional<std::int64_t> first() const {
    if (was_on_before_) return 0;
    const auto found =
        std::ranges::find_if(changes_, [](const auto& change) { return change.second; });
    return found != changes_.end() ? std::optional(found->first) : std::nullopt;
  }

  void change(std::int64_t time, bool is_on) {
    constexpr std::size_t kChangesKept = 4096;
    changes_[time] = is_on;
    if (changes_.size() > kChangesKept)
      was_on_before_ = changes_.extract(changes_.begin()).mapped();
  }

 private:
  bool was_on_before_;
  std::map<std::int64_t, bool> changes_;
};

}  // namespace prof::drain
