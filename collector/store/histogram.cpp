#include "collector/store/histogram.hpp"

#include <algorithm>
#include <numeric>

namespace prof::store {
namespace {

constexpr std::size_t kMaxListed = 128;
constexpr std::uint32_t kMargin = 32;

Histogram::Bin make_bin(std::uint64_t bucket, std::uint64_t count) {
  return {.bucket = bucket & 0xfff, .count = count & ((std::uint64_t{1} << 52) - 1)};
}

std::int64_t middle_of(std::uint64_t bucket) {
  return std::midpoint(Histogram::highest_of(bucket), Histogram::lowest_of(bucket));
}

}  // namespace

std::size_t Histogram::add_outside_array(std::uint32_t bucket, std::uint64_t count) {
  listed_.push_back(make_bin(bucket, count));
  if (listed_.size() < kMaxListed) return 2 * sizeof(Bin);

  const Bins all = bins();
  const std::size_t size_before = counts_.size();
  first_ = std::max<std::uint32_t>(all.front().bucket, kMargin) - kMargin;
  counts_.assign(all.back().bucket + kMargin - first_, 0);
  listed_.clear();
  for (const Bin bin : all) counts_[bin.bucket - first_] = bin.count;
  return (std::max(counts_.size(), size_before) - size_before) * sizeof(std::uint64_t);
}

Histogram::Bins Histogram::bins() const {
  Bins all = listed_;
  const auto by_bucket = [](Bin a, Bin b) { return a.bucket < b.bucket; };
  std::ranges::sort(all, by_bucket);
  for (std::size_t index = 0; index < counts_.size(); ++index) {
    if (counts_[index] != 0) all.push_back(make_bin(first_ + index, counts_[index]));
  }
  std::inplace_merge(all.begin(), all.begin() + listed_.size(), all.end(), by_bucket);

  std::size_t size = 0;
  for (const Bin bin : all) {
    if (size > 0 && all[size - 1].bucket == bin.bucket) {
      all[size - 1] = make_bin(bin.bucket, std::uint64_t{all[size - 1].count} + bin.count);
    } else {
      all[size++] = bin;
    }
  }
  all.resize(size);
  return all;
}

std::int64_t Histogram::percentile(unsigned percent) const {
  const Bins all = bins();
  std::uint64_t total = 0;
  for (const Bin bin : all) total += bin.count;
  const std::uint64_t rank = (total * percent + 99) / 100;
  std::uint64_t seen = 0;
  for (const Bin bin : all) {
    seen += bin.count;
    if (seen >= rank) return middle_of(bin.bucket);
  }
  return 0;
}

}  // namespace prof::store
