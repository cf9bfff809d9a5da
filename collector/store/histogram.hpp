#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace prof::store {

// Counts durations in 64 buckets for each power of two, so a bucket's middle is within 0.8% of
// what it holds. It is a short list until it has seen enough to be worth an array.
class Histogram {
 public:
  struct Bin {
    std::uint64_t bucket : 12;
    std::uint64_t count : 52;
  };
  using Bins = absl::InlinedVector<Bin, 2>;

  static constexpr std::uint32_t kBuckets = 58 * 64;

  static std::uint32_t bucket_of(std::int64_t duration) {
    const auto value = static_cast<std::uint64_t>(duration);
    const auto shift = static_cast<std::uint32_t>(std::bit_width(value | 64)) - 7;
    return shift * 64 + static_cast<std::uint32_t>(value >> shift);
  }

  static std::int64_t lowest_of(std::uint64_t bucket) {
    const std::uint64_t shift = std::max<std::uint64_t>(bucket / 64, 1) - 1;
    return static_cast<std::int64_t>((bucket - shift * 64) << shift);
  }
  static std::int64_t highest_of(std::uint64_t bucket) {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(lowest_of(bucket + 1)) - 1);
  }

  // Returns the bytes by which it grew.
  std::size_t add(std::uint32_t bucket, std::uint64_t count) {
    if (bucket - first_ >= counts_.size()) [[unlikely]] {
      return add_outside_array(bucket, count);
    }
    counts_[bucket - first_] += count;
    return 0;
  }

  // The buckets in use, in order.
  [[nodiscard]] Bins bins() const;

  // The duration that `percent` of the counted ones do not exceed.
  [[nodiscard]] std::int64_t percentile(unsigned percent) const;

 private:
  std::size_t add_outside_array(std::uint32_t bucket, std::uint64_t count);

  std::uint32_t first_ = 0;
  std::vector<std::uint64_t> counts_;
  Bins listed_;
};

}  // namespace prof::store
