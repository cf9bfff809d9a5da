#include "memstats/diagnosis/torch_advice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "collector/base/units.hpp"
#include "memstats/diagnosis/torch_counters.hpp"
#include "memstats/torch/rules.hpp"

namespace prof::memstats::torch {
namespace {

// The least power of two that PyTorch accepts, and the largest that is worth trying.
constexpr std::uint64_t kLeastSplitLimit = 32 * kMiB;
constexpr std::uint64_t kLargestSplitLimit = 1024 * kMiB;

std::string with_setting(std::string_view setting) {
  return fmt::format("Add {} to PYTORCH_CUDA_ALLOC_CONF (or PYTORCH_ALLOC_CONF, if you use that)",
                     setting);
}

class Advisor {
 public:
  Advisor(const Trace& trace, const AllocatorInfo& allocator, const MemoryFailure& failure,
          const BlockMap& map)
      : trace_(trace),
        failure_(failure),
        map_(map),
        is_caching_(is_caching_allocator(allocator.name, allocator.place)),
        settings_(settings_at(trace, allocator, failure.time_ns)),
        device_free_(device_free_bytes(trace, allocator, failure.time_ns)),
        is_held_back_(device_free_ &&
                      !is_device_full(settings_, failure.requested_bytes, *device_free_)),
        room_(is_held_back_ ? 0 : device_free_.value_or(0)) {}

  std::vector<Remedy> run() && {
    if (is_caching_) {
      add_memory_fraction();
      add_expandable_segments();
      add_split_limit();
      add_private_pools();
    }
    // Those cost nothing, and these change the model or its speed.
    if (!std::ranges::any_of(remedies_,
                             [](const Remedy& one) { return one.fits && !one.in_effect; }))
      add_ways_to_need_less();
    return std::move(remedies_);
  }

 private:
  [[nodiscard]] bool fits_with(std::uint64_t gained_bytes) const {
    return gained_bytes > 0 && gained_bytes + room_ >= failure_.requested_bytes;
  }

  // Of the segments that PyTorch can give back to the device: not those of other private pools.
  [[nodiscard]] bool is_shared(const Segment& segment) const {
    const std::string_view owner = private_part_of(segment.pool);
    return owner.empty() || owner == private_part_of(failure_.pool);
  }

  void add_memory_fraction() {
    if (!is_held_back_) return;
    const std::uint64_t bytes = device_free_.value_or(0);
    remedies_.push_back(
        {"memory_fraction", bytes, true, false,
         fmt::format(
             "The device still had {} free, so PyTorch stopped at a limit of its own. Raise "
             "torch.cuda.set_per_process_memory_fraction(), or per_process_memory_fraction "
             "in PYTORCH_CUDA_ALLOC_CONF.",
             format_size(bytes))});
  }

  // Blocks then lie end to end, and whole pages between them can go back to the device.
  void add_expandable_segments() {
    const bool has_layout = !map_.segments().empty();
    const std::uint64_t bytes =
        failure_.free_bytes - std::min(failure_.free_bytes, in_private_pools());
    remedies_.push_back(
        {"expandable_segments", bytes, fits_with(bytes), settings_.has_expandable_segments,
         fmt::format("{}{}: the {} free in pieces could then be used together.",
                     with_setting("expandable_segments:True"),
                     has_layout ? "" : ", unless it is there, which this trace does not say",
                     format_size(bytes))});
  }

  // Of the segments that a limit would have kept whole, and so releasable.
  [[nodiscard]] std::uint64_t free_in_split_segments(std::uint64_t limit) const {
    std::uint64_t pinned = 0;
    for (std::size_t index = 0; index < map_.segments().size(); ++index) {
      const Segment& segment = map_.segments()[index];
      if (segment.bytes < limit || !is_shared(segment)) continue;
      std::uint64_t used = 0;
      for (const Piece& piece : map_.pieces_of(index)) used += piece.is_free() ? 0 : piece.bytes;
      if (used > 0 && used < segment.bytes) pinned += segment.bytes - used;
    }
    return pinned;
  }

  // The largest limit that is enough, since a lower one means more calls to the driver.
  void add_split_limit() {
    if (settings_.has_expandable_segments) return;  // They are split whatever the limit.
    for (std::uint64_t limit = kLargestSplitLimit; limit >= kLeastSplitLimit; limit /= 2) {
      const std::uint64_t bytes = free_in_split_segments(limit);
      if (!fits_with(bytes)) continue;
      remedies_.push_back(
          {"max_split_size", bytes, true, settings_.max_split_bytes <= limit,
           fmt::format(
               "Where expandable segments cannot be used, add max_split_size_mb:{} instead: "
               "{} was free in segments of that size or more, which smaller blocks had split.",
               limit / kMiB, format_size(bytes))});
      return;
    }
  }

  [[nodiscard]] std::uint64_t in_private_pools() const {
    std::uint64_t bytes = 0;
    for (const Piece& piece : map_.pieces())
      bytes += piece.is_free() && !is_shared(map_.segment_of(piece)) ? piece.bytes : 0;
    return bytes;
  }

  void add_private_pools() {
    const std::uint64_t bytes = in_private_pools();
    if (bytes == 0) return;
    remedies_.push_back(
        {"private_pools", bytes, fits_with(bytes), false,
         fmt::format(
             "Delete the CUDA graphs and MemPools that are done with, or let graphs share a "
             "pool with torch.cuda.graph(g, pool=...): {} was free in their private pools.",
             format_size(bytes))});
  }

  // In the stack of the request, or of a block that is blamed.
  [[nodiscard]] bool runs_in(std::string_view file) const {
    const auto has_it = [&](const Site& site) {
      return std::ranges::any_of(site.stack, [&](const Frame& frame) {
        std::string path = frame.file;
        std::ranges::replace(path, '\\', '/');
        return path.ends_with(file);
      });
    };
    return has_it(failure_.site) || std::ranges::any_of(failure_.blamed, has_it, &Blamed::site);
  }

  // The operator that failed, or one that called it, had an input of 16 bits.
  [[nodiscard]] bool computes_in_half_precision() const {
    constexpr int kLevels = 4;
    bool is_half = false;
    SpanId next = failure_.span;
    for (int level = 0; level < kLevels && next != SpanId{} && !is_half; ++level) {
      trace_.for_each_span({.id = std::exchange(next, {})}, [&](const Span& span) {
        is_half = span.args.contains("loat16") || span.args.contains("::Half");
        next = span.parent;
      });
    }
    return is_half;
  }

  void add_ways_to_need_less() {
    const std::uint64_t usable = std::max(room_, failure_.largest_usable_bytes);
    const std::uint64_t lacking = usable < failure_.requested_bytes
                                      ? failure_.requested_bytes - usable
                                      : failure_.requested_bytes;
    // The leak comes back at any size of batch.
    const bool helps = failure_.verdict != Verdict::Leak;
    remedies_.push_back(
        {"smaller_batch", lacking, helps, false,
         fmt::format(
             "Use a smaller batch, and accumulate gradients over several if you train: this "
             "request alone lacked {}.",
             format_size(lacking))});
    remedies_.push_back({"checkpointing", lacking, helps, runs_in("torch/utils/checkpoint.py"),
                         "Keep fewer activations: recompute them with torch.utils.checkpoint, or "
                         "run under torch.no_grad() where nothing is trained."});
    remedies_.push_back({"autocast", lacking, helps,
                         runs_in("torch/amp/autocast_mode.py") || computes_in_half_precision(),
                         "If the model computes in float32, run it under torch.autocast, which "
                         "halves most activations."});
  }

  const Trace& trace_;
  const MemoryFailure& failure_;
  const BlockMap& map_;
  bool is_caching_;
  Settings settings_;
  std::optional<std::uint64_t> device_free_;
  bool is_held_back_;   // by a limit below the device's
  std::uint64_t room_;  // that it could still have reserved
  std::vector<Remedy> remedies_;
};

}  // namespace

std::vector<Remedy> remedies_for(const Trace& trace, const AllocatorInfo& allocator,
                                 const MemoryFailure& failure, const BlockMap& map) {
  return Advisor(trace, allocator, failure, map).run();
}

std::string advice_on_leak(std::uint64_t bytes) {
  return fmt::format(
      "Stop keeping the {} of tensors that pile up; prof mem leaks lists their lines. To keep a "
      "loss or a metric, store its .item() or .detach().cpu(): the tensor holds its whole graph.",
      format_size(bytes));
}

}  // namespace prof::memstats::torch
