#include "caching_allocator.hpp"

#include <bit>
#include <cstdlib>

namespace sample {
namespace {

constexpr std::size_t kKiB = 1024;
constexpr std::size_t kAlignment = 256;
constexpr std::size_t kLargestSmall = 16 * kKiB;
constexpr std::size_t kSplitLimit = 1024 * kKiB;

// The segments of the last are too large to split. To prof they are large ones.
enum : std::size_t { kSmall, kLarge, kWhole };
constexpr std::array kPoolNames{"small", "large", "large"};
constexpr std::array kSegmentUnits{64 * kKiB, 256 * kKiB, 256 * kKiB};

std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

}  // namespace

CachingAllocator::CachingAllocator(Policy policy, std::size_t capacity)
    : policy_(policy), capacity_(capacity), hooks_("tensors", {}, {.capacity_bytes = capacity}) {
  hooks_.set_hook(prof::Action::ReleaseCache, [this] { return release_cache(); });
  hooks_.set_oom_callback([this](std::string_view, std::uint64_t bytes) {
    return hooks_.act(prof::Action::ReleaseCache, bytes);
  });
}

CachingAllocator::~CachingAllocator() { release_cache(); }

void* CachingAllocator::do_allocate(std::size_t requested, std::size_t /*alignment*/) {
  std::size_t bytes = std::max<std::size_t>(requested, 1);
  if (policy_ == Policy::SizeClasses)
    bytes = round_up(bytes, std::max<std::size_t>(std::bit_floor(bytes) / 4, 1));
  bytes = round_up(bytes, kAlignment);
  std::size_t pool = requested <= kLargestSmall ? kSmall : kLarge;
  if (policy_ == Policy::SplitLimit && bytes > kSplitLimit) pool = kWhole;

  const std::scoped_lock lock(mutex_);
  const std::optional<Run> run =
      hooks_.with_retries(requested, [&] { return take(pool, bytes); }, {.name = kPoolNames[pool]});
  if (!run) throw std::bad_alloc();
  void* memory = segments_.at(run->segment).base + run->offset;
  used_[memory] = *run;
  hooks_.allocated(memory, run->bytes, {.requested_bytes = requested});
  return memory;
}

std::optional<CachingAllocator::Run> CachingAllocator::take(std::size_t pool, std::size_t bytes) {
  const std::size_t most =
      pool == kWhole ? round_up(bytes + bytes / 4, kSegmentUnits[pool]) : SIZE_MAX;
  std::optional<Run> run;
  if (const auto best = free_by_size_[pool].lower_bound({bytes, 0, 0});
      best != free_by_size_[pool].end() && best->bytes <= most) {
    remove_free(*(run = *best));
  } else {
    run = new_segment(pool, bytes);
  }
  if (!run || pool == kWhole || run->bytes == bytes) return run;
  add_free({run->bytes - bytes, run->segment, run->offset + bytes});
  return Run{bytes, run->segment, run->offset};
}

std::optional<CachingAllocator::Run> CachingAllocator::new_segment(std::size_t pool,
                                                                   std::size_t bytes) {
  bytes = round_up(bytes, kSegmentUnits[pool]);
  if (reserved_ + bytes > capacity_) return std::nullopt;
  auto* base = static_cast<std::byte*>(std::aligned_alloc(kAlignment, bytes));
  if (base == nullptr) return std::nullopt;
  reserved_ += bytes;
  segments_[++segment_count_] = {base, bytes, pool};
  hooks_.reserved(base, bytes, {.name = kPoolNames[pool]});
  return Run{bytes, segment_count_, 0};
}

void CachingAllocator::do_deallocate(void* memory, std::size_t /*bytes*/,
                                     std::size_t /*alignment*/) {
  const std::scoped_lock lock(mutex_);
  hooks_.freed(memory);
  Run run = used_.extract(memory).mapped();
  if (const auto after = free_by_place_.find({run.segment, run.offset + run.bytes});
      after != free_by_place_.end()) {
    run.bytes += after->second;
    remove_free({after->second, run.segment, after->first.second});
  }
  if (auto before = free_by_place_.lower_bound({run.segment, run.offset});
      before != free_by_place_.begin()) {
    const auto [place, bytes] = *--before;
    if (place == std::pair(run.segment, run.offset - bytes)) {
      run = {bytes + run.bytes, run.segment, place.second};
      remove_free({bytes, run.segment, place.second});
    }
  }
  add_free(run);
}

void CachingAllocator::add_free(const Run& run) {
  free_by_size_[segments_.at(run.segment).pool].insert(run);
  free_by_place_[{run.segment, run.offset}] = run.bytes;
}

void CachingAllocator::remove_free(Run run) {
  free_by_size_[segments_.at(run.segment).pool].erase(run);
  free_by_place_.erase({run.segment, run.offset});
}

std::size_t CachingAllocator::release_cache() {
  const std::size_t before = reserved_;
  std::erase_if(segments_, [this](const auto& numbered) {
    const auto& [number, segment] = numbered;
    const Run whole{segment.bytes, number, 0};
    if (!free_by_size_[segment.pool].contains(whole)) return false;
    remove_free(whole);
    hooks_.released(segment.base);
    std::free(segment.base);
    reserved_ -= segment.bytes;
    return true;
  });
  return before - reserved_;
}

}  // namespace sample
