// How PyTorch's caching allocator sizes its blocks and segments.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "memstats/model/round_up.hpp"
#include "memstats/torch/pool.hpp"
#include "memstats/torch/settings.hpp"

namespace prof::memstats::torch {

constexpr std::uint64_t kSmallestBlockBytes = 512;
// A request up to this is served from the small pool.
constexpr std::uint64_t kLargestSmallBytes = kMiB;
constexpr std::uint64_t kSmallSegmentBytes = 2 * kMiB;
// From here on a block gets a segment of its own size, in multiples of the next.
constexpr std::uint64_t kOwnSegmentFromBytes = 10 * kMiB;
constexpr std::uint64_t kOwnSegmentUnitBytes = 2 * kMiB;
// More than any device has, and little enough that no rounding overflows.
constexpr std::uint64_t kLargestRequestBytes = std::uint64_t{1} << 56;

constexpr bool is_small(std::uint64_t bytes) { return bytes <= kLargestSmallBytes; }

// The least block that a request gets.
constexpr std::uint64_t rounded(const Settings& settings, std::uint64_t request) {
  if (request <= kSmallestBlockBytes) return kSmallestBlockBytes;
  const auto octave = static_cast<std::size_t>(std::bit_width(request / (2 * kMiB)));
  const std::uint64_t divisions =
      settings.divisions[std::min(octave, settings.divisions.size() - 1)];
  if (divisions <= 1 || request / kSmallestBlockBytes < divisions)
    return round_up(request, kSmallestBlockBytes);
  return round_up(request, std::bit_floor(request) / std::bit_floor(divisions));
}

// What an expandable segment maps at a time.
constexpr std::uint64_t page_bytes(const Settings& settings, bool is_small_pool) {
  return is_small_pool ? kSmallSegmentBytes : settings.large_segment_bytes;
}

// What is reserved for a rounded request that nothing cached can help with.
constexpr std::uint64_t segment_bytes(const Settings& settings, std::uint64_t bytes) {
  if (settings.has_expandable_segments || bytes < kOwnSegmentFromBytes)
    return round_up(bytes, page_bytes(settings, is_small(bytes)));
  return round_up(bytes, kOwnSegmentUnitBytes);
}

// Whether a rounded request may have a free run that holds it.
constexpr bool may_use(const Settings& settings, std::uint64_t bytes, std::uint64_t run_bytes) {
  return bytes < settings.max_split_bytes ? run_bytes < settings.max_split_bytes
                                          : run_bytes - bytes < settings.max_unsplit_rest_bytes;
}

// Whether its blocks are exactly their rounded requests.
constexpr bool always_splits(const Pool& pool) { return pool.is_small || pool.is_expandable; }

// Whether a block of `bytes` also gets the `rest` of the free run that it is cut from.
constexpr bool keeps_rest(const Settings& settings, const Pool& pool, std::uint64_t bytes,
                          std::uint64_t rest) {
  if (always_splits(pool)) return rest < kSmallestBlockBytes;
  return rest <= kLargestSmallBytes || bytes >= settings.max_split_bytes;
}

// The block that a request gets from the start of a free run.
constexpr std::uint64_t block_bytes(const Settings& settings, const Pool& pool,
                                    std::uint64_t request, std::uint64_t run_bytes) {
  const std::uint64_t bytes = rounded(settings, request);
  if (run_bytes < request) return bytes;
  const bool takes_all = run_bytes <= bytes || keeps_rest(settings, pool, bytes, run_bytes - bytes);
  return takes_all ? run_bytes : bytes;
}

// PyTorch's entries do not name the pool of a segment or of pages, but their size tells it. Small
// pages are mapped one at a time, so only a run of them that is unmapped can be mistaken.
constexpr bool is_small_segment(const Settings& settings, std::uint64_t bytes, bool is_expandable) {
  return is_expandable ? bytes % settings.large_segment_bytes != 0 : bytes == kSmallSegmentBytes;
}

// Whether a request failed for want of memory on the device, and not at some other limit. The
// driver keeps a little of what it calls free.
constexpr bool is_device_full(const Settings& settings, std::uint64_t request,
                              std::uint64_t device_free_bytes) {
  constexpr std::uint64_t kDriversShare = 32 * kMiB;
  return request > kLargestRequestBytes ||
         device_free_bytes < segment_bytes(settings, rounded(settings, request)) + kDriversShare;
}

}  // namespace prof::memstats::torch
