#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace prof::store {

// A straight line from one clock to another. It is in integers, so every reader gets the same
// times, and it keeps their order.
struct ClockMap {
  static constexpr int kDriftBits = 32;
  static constexpr std::int64_t kMaxDrift = std::int64_t{1} << (kDriftBits - 4);

  std::int64_t offset_ns = 0;
  std::int64_t drift = 0;  // what is added for each 2^32 ns

  static std::int64_t drift_of(double rate) { return std::llround(std::ldexp(rate, kDriftBits)); }
  [[nodiscard]] double rate() const { return std::ldexp(static_cast<double>(drift), -kDriftBits); }

  [[nodiscard]] std::int64_t scaled(std::int64_t ns) const {
    return ns + (ns >> kDriftBits) * drift + ((ns & UINT32_MAX) * drift >> kDriftBits);
  }
  [[nodiscard]] std::int64_t operator()(std::int64_t time) const {
    return offset_ns + scaled(time);
  }
  // A cut remembers a few things from before its start, and a trace has no negative times.
  [[nodiscard]] std::int64_t stored(std::int64_t time) const {
    return std::max<std::int64_t>((*this)(time), 0);
  }
};

}  // namespace prof::store
