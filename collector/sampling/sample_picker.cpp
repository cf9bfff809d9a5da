#include "collector/sampling/sample_picker.hpp"

#include <algorithm>

namespace prof::sampling {
namespace {

// An exit costs half a period on average, which is a twentieth of this many.
constexpr std::int64_t kPeriodsPerExit = 10;
// The fast clock starts with this many exits in a row, and outlasts the last by as many's worth.
constexpr std::int64_t kExits = 3;

}  // namespace

void SamplePicker::note_exit(std::uint32_t tid) {
  unsampled_threads_.erase(tid);
  const std::int64_t each_ns = kPeriodsPerExit * period_ns_;
  turnover_ns_ = std::min(turnover_ns_ + each_ns, kExits * each_ns);
  wants_fast_clock_ |= turnover_ns_ > (kExits - 1) * each_ns && period_ns_ > 4 * kFastPeriodNs;
}

bool SamplePicker::pick(std::uint32_t tid, std::int64_t ns) {
  const bool is_first = unsampled_threads_.erase(tid) != 0;
  turnover_ns_ = std::max<std::int64_t>(turnover_ns_ - ns, 0);
  wants_fast_clock_ &= turnover_ns_ > 0;
  if (ns >= period_ns_) return true;
  // A thread's first also stands for what it will run after its last.
  position_ns_ += is_first ? ns + ns / 2 : ns;
  if (position_ns_ <= next_pick_ns_) return false;
  position_ns_ -= period_ns_;
  next_pick_ns_ = draw_below(period_ns_);
  return true;
}

}  // namespace prof::sampling
