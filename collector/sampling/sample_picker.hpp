#pragma once

#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <random>

namespace prof::sampling {

// The kernel starts each thread with a whole period, so what it runs after its last sample is
// missed: all of it, for a brief one. While that matters, a fast clock takes the place of the usual
// one, and a sample is picked from its own for each usual period of CPU time.
class SamplePicker {
 public:
  explicit SamplePicker(std::int64_t period_ns) : period_ns_(period_ns) {}

  void note_start(std::uint32_t tid);
  void note_exit(std::uint32_t tid);
  [[nodiscard]] bool wants_fast_clock() const { return wants_fast_clock_ || has_new_pool_; }
  // For threads that start now, which keep it for life. It is only as short as recent ones needed.
  std::int64_t draw_fast_period();

  // Whether to keep a sample of the clock that is in use, whose period was `ns`.
  bool pick(std::uint32_t tid, std::int64_t ns);

 private:
  std::int64_t draw_below(std::int64_t end) {
    return std::uniform_int_distribution<std::int64_t>(0, end - 1)(random_);
  }

  std::int64_t period_ns_;
  std::int64_t turnover_ns_ = 0;  // the CPU time that would make the recent exits negligible
  std::int64_t since_exit_ns_ = 0;
  std::int64_t between_exits_ns_ = 0;  // of CPU time, as a running mean
  bool wants_fast_clock_ = false;
  // Many threads that start together may each do a little, and then wait for ever.
  std::int64_t newcomers_ns_ = 0;  // the CPU time in which they would all have had their turn
  bool has_new_pool_ = false;
  absl::flat_hash_set<std::uint32_t> unsampled_threads_;
  std::minstd_rand random_{std::random_device()()};
  // In CPU time, from the start of the usual period that is to have the next pick.
  std::int64_t position_ns_ = 0;
  std::int64_t next_pick_ns_ = draw_below(period_ns_);
};

}  // namespace prof::sampling
