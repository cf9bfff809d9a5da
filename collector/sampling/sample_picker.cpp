#include "collector/sampling/sample_picker.hpp"

#include <algorithm>
#include <utility>

namespace prof::sampling {
namespace {

// An exit costs half a period on average, which is a twentieth of this many.
constexpr std::int64_t kPeriodsPerExit = 10;
// The fast clock starts with this many exits in a row, and outlasts the last by as many's worth.
constexpr std::int64_t kExits = 3;
constexpr std::int64_t kShortestPeriodNs = 400'000;
constexpr std::int64_t kLeastSpeedUp = 4;
constexpr std::int64_t kPeriodsPerStart = 2;
constexpr std::int64_t kSmallestPool = 8;
constexpr std::int64_t kLargestPool = 1000;

}  // namespace

void SamplePicker::note_start(std::uint32_t tid) {
  unsampled_threads_.insert(tid);
  const std::int64_t each_ns = kPeriodsPerStart * period_ns_;
  newcomers_ns_ = std::min(newcomers_ns_ + each_ns, kLargestPool * each_ns);
  has_new_pool_ |=
      newcomers_ns_ >= kSmallestPool * each_ns && period_ns_ > kLeastSpeedUp * kShortestPeriodNs;
}

void SamplePicker::note_exit(std::uint32_t tid) {
  newcomers_ns_ = std::max<std::int64_t>(newcomers_ns_ - kPeriodsPerStart * period_ns_, 0);
  unsampled_threads_.erase(tid);
  const std::int64_t each_ns = kPeriodsPerExit * period_ns_;
  turnover_ns_ = std::min(turnover_ns_ + each_ns, kExits * each_ns);
  wants_fast_clock_ |=
      turnover_ns_ > (kExits - 1) * each_ns && period_ns_ > kLeastSpeedUp * kShortestPeriodNs;
  constexpr std::int64_t kExitsInMean = 8;
  between_exits_ns_ += (std::exchange(since_exit_ns_, 0) - between_exits_ns_) / kExitsInMean;
}

std::int64_t SamplePicker::draw_fast_period() {
  const std::int64_t needed = std::max(between_exits_ns_ / kPeriodsPerExit, kShortestPeriodNs);
  const std::int64_t mean =
      std::min(wants_fast_clock_ ? needed : INT64_MAX, period_ns_ / kLeastSpeedUp);
  // It varies, or threads that are alike would all be sampled at the same points.
  return mean / 2 + draw_below(mean);
}

bool SamplePicker::pick(std::uint32_t tid, std::int64_t ns) {
  const bool is_first = unsampled_threads_.erase(tid) != 0;
  turnover_ns_ = std::max<std::int64_t>(turnover_ns_ - ns, 0);
  wants_fast_clock_ &= turnover_ns_ > 0;
  newcomers_ns_ = std::max<std::int64_t>(newcomers_ns_ - ns, 0);
  has_new_pool_ &= newcomers_ns_ > 0;
  since_exit_ns_ = std::min(since_exit_ns_ + ns, kPeriodsPerExit * period_ns_);
  if (ns >= period_ns_) return true;
  // A thread's first also stands for what it will run after its last.
  position_ns_ += is_first ? ns + ns / 2 : ns;
  if (position_ns_ <= next_pick_ns_) return false;
  position_ns_ -= period_ns_;
  next_pick_ns_ = draw_below(period_ns_);
  return true;
}

}  // namespace prof::sampling
