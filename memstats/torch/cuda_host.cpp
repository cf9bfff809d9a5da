#include "memstats/torch/cuda_host.hpp"

#include <pthread.h>

#include <atomic>
#include <mutex>
#include <span>

#include "memstats/hooks/spin_lock.hpp"
#include "memstats/torch/device_mirror.hpp"

namespace prof::memstats::torch {
namespace {

enum class State : std::uint8_t { AwaitsListing, Follows, Stopped };

// Nothing here has a destructor, since tensors are freed while the process exits.
constinit std::atomic<State> state = State::AwaitsListing;
constinit std::atomic<DeviceMirror::SendStack> stack_sender = nullptr;
constinit Settings settings;
// PyTorch's lock for a device guards its mirror.
constinit std::array<DeviceMirror*, INT8_MAX + 1> mirrors{};
constinit SpinLock listing_lock;
constinit bool has_missed_entry = false;

// Null if there can be none.
DeviceMirror* mirror_of(std::int32_t device) {
  const auto index = static_cast<std::uint32_t>(device);
  if (index >= mirrors.size()) return nullptr;
  if (mirrors[index] == nullptr) [[unlikely]]
    mirrors[index] = new DeviceMirror(index, settings, stack_sender);
  return mirrors[index];
}

Settings settings_of(const prof_torch_cuda_listing& listing) {
  Settings given{.has_expandable_segments = listing.has_expandable_segments != 0};
  if (listing.max_split_bytes != 0) given.max_split_bytes = listing.max_split_bytes;
  if (listing.max_non_split_rounding_bytes != 0)
    given.max_unsplit_rest_bytes = listing.max_non_split_rounding_bytes;
  if (listing.large_segment_bytes != 0) given.large_segment_bytes = listing.large_segment_bytes;
  std::ranges::copy(listing.roundup_power2_divisions, given.divisions.begin());
  return given;
}

// A listing that is being taken in has none of this entry, so the entry waits for it.
[[gnu::noinline]] bool follows_after_all() {
  if (state == State::Stopped) return false;
  const std::scoped_lock held(listing_lock);
  has_missed_entry = true;
  return state == State::Follows;
}

void trace(const prof_torch_cuda_entry* entry) noexcept {
  if (state.load(std::memory_order_acquire) != State::Follows && !follows_after_all()) return;
  try {
    if (DeviceMirror* mirror = mirror_of(entry->device)) mirror->apply(*entry);
  } catch (const std::bad_alloc&) {
    state = State::Stopped;
  }
}

int list(const prof_torch_cuda_listing* listing, int insists) noexcept {
  const std::scoped_lock held(listing_lock);
  if (state != State::AwaitsListing) return 1;
  if (std::exchange(has_missed_entry, false) && insists == 0) return 0;
  try {
    settings = settings_of(*listing);
    for (const prof_torch_cuda_segment& segment :
         std::span(listing->segments, listing->segment_count)) {
      if (DeviceMirror* mirror = mirror_of(segment.device)) mirror->adopt(segment);
    }
    for (DeviceMirror* mirror : mirrors) {
      if (mirror != nullptr) mirror->announce();
    }
    state = State::Follows;
  } catch (const std::bad_alloc&) {
    state = State::Stopped;
  }
  return 1;
}

// A child cannot use its parent's CUDA, and another thread may have been changing a mirror.
void enter_child() {
  if (state == State::Follows) state = State::Stopped;
  listing_lock.unlock();
}

}  // namespace

const prof_torch_cuda_host* cuda_host(void (*send_stack)()) {
  static constexpr prof_torch_cuda_host kHost{.trace = trace, .list = list};
  if (stack_sender.exchange(send_stack) == nullptr) pthread_atfork(nullptr, nullptr, enter_child);
  return &kHost;
}

}  // namespace prof::memstats::torch
