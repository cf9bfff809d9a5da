// Passes on what PyTorch's CUDA caching allocator does. It is compiled against the installed torch,
// so it only translates, and asks the compiler what each release has.
#include <c10/cuda/CUDACachingAllocator.h>

#include <cstdlib>

#include "cuda_host.h"

namespace {

namespace caching = c10::cuda::CUDACachingAllocator;
using caching::TraceEntry;

// A listing is good only if no other thread allocates while it is taken.
constexpr int kListingTries = 100;

// False for an action that changes nothing.
bool translate(TraceEntry::Action from, prof_torch_cuda_action& to) {
  const auto is = [&](prof_torch_cuda_action action) {
    to = action;
    return true;
  };
  switch (from) {
    case TraceEntry::ALLOC:
      return is(PROF_TORCH_ALLOC);
    case TraceEntry::FREE_REQUESTED:
      return is(PROF_TORCH_FREE_REQUESTED);
    case TraceEntry::FREE_COMPLETED:
      return is(PROF_TORCH_FREE_COMPLETED);
    case TraceEntry::SEGMENT_ALLOC:
      return is(PROF_TORCH_SEGMENT_ALLOC);
    case TraceEntry::SEGMENT_FREE:
      return is(PROF_TORCH_SEGMENT_FREE);
    case TraceEntry::SEGMENT_MAP:
      return is(PROF_TORCH_SEGMENT_MAP);
    case TraceEntry::SEGMENT_UNMAP:
      return is(PROF_TORCH_SEGMENT_UNMAP);
    case TraceEntry::OOM:
      return is(PROF_TORCH_OOM);
    default:
      return false;
  }
}

// Overloads for what only later releases have: the one that takes an int is preferred.
template <class Entry>
auto private_pool_of(const Entry& entry, int) -> decltype(entry.mempool_) {
  return entry.mempool_;
}
[[maybe_unused]] std::pair<uint64_t, uint64_t> private_pool_of(const TraceEntry&, long) {
  return {};
}

template <class Allocator>
auto is_caching(const Allocator& allocator, const char* no_caching, int)
    -> decltype(allocator.isEnabled()) {
  return allocator.isEnabled() && (no_caching == nullptr || std::string(no_caching) != "1");
}
// Early releases take any value of the variable for a yes.
[[maybe_unused]] bool is_caching(const caching::CUDAAllocator&, const char* no_caching, long) {
  return no_caching == nullptr;
}

// The snapshot lacks these two settings.
#if __has_include(<c10/core/AllocatorConfig.h>)
using Config = c10::CachingAllocator::AcceleratorAllocatorConfig;
#else
struct Config {};
#endif

template <class Some = Config>
auto large_segment_bytes(int) -> decltype(Some::large_segment_size()) {
  return Some::large_segment_size();
}
[[maybe_unused]] size_t large_segment_bytes(long) { return 0; }

template <class Some = Config>
auto max_non_split_rounding_bytes(int) -> decltype(Some::max_non_split_rounding_size()) {
  return Some::max_non_split_rounding_size();
}
[[maybe_unused]] size_t max_non_split_rounding_bytes(long) { return 0; }

void trace(const prof_torch_cuda_host& host, const TraceEntry& from) {
  prof_torch_cuda_action action{};
  if (!translate(from.action_, action)) return;
  const auto pool = private_pool_of(from, 0);
  const prof_torch_cuda_entry entry{action,
                                    from.device_,
                                    static_cast<uint64_t>(from.addr_),
                                    from.size_,
                                    reinterpret_cast<uintptr_t>(from.stream_),
                                    {pool.first, pool.second}};
  host.trace(&entry);
}

std::vector<prof_torch_cuda_block> blocks_in_use(const caching::SegmentInfo& segment) {
  std::vector<prof_torch_cuda_block> blocks;
  uint64_t address = segment.address;
  for (const caching::BlockInfo& block : segment.blocks) {
    if (block.active)
      blocks.push_back({address, block.size, block.requested_size, !block.allocated});
    address += block.size;
  }
  return blocks;
}

bool list(const prof_torch_cuda_host& host, const caching::SnapshotInfo& snapshot, bool insists) {
  std::vector<std::vector<prof_torch_cuda_block>> blocks;
  std::vector<prof_torch_cuda_segment> segments;
  blocks.reserve(snapshot.segments.size());
  for (const caching::SegmentInfo& segment : snapshot.segments) {
    blocks.push_back(blocks_in_use(segment));
    const auto& pool = segment.owner_private_pool_id;
    segments.push_back({segment.device,
                        segment.address,
                        segment.total_size,
                        reinterpret_cast<uintptr_t>(segment.stream),
                        {pool.first, pool.second},
                        !segment.is_large,
                        segment.is_expandable,
                        blocks.back().data(),
                        blocks.back().size()});
  }
  const auto& config = snapshot.config_metadata;
  prof_torch_cuda_listing listing{config.expandable_segments,
                                  config.max_split_size,
                                  max_non_split_rounding_bytes(0),
                                  large_segment_bytes(0),
                                  {},
                                  segments.data(),
                                  segments.size()};
  const auto& divisions = config.roundup_power2_divisions;
  std::copy_n(divisions.begin(),
              std::min(divisions.size(), std::size(listing.roundup_power2_divisions)),
              listing.roundup_power2_divisions);
  return host.list(&listing, insists) != 0;
}

// Returns the reason that it could not.
std::string attach(const prof_torch_cuda_host& host) {
  caching::CUDAAllocator* allocator = caching::get();
  if (allocator == nullptr) return "PyTorch has no CUDA allocator";
  if (const std::string backend = allocator->name(); backend != "native")
    return "PyTorch uses the allocator '" + backend + "', and only 'native' reports its blocks";
  if (!is_caching(*allocator, std::getenv("PYTORCH_NO_CUDA_MEMORY_CACHING"), 0))
    return "PyTorch's caching allocator is turned off, as by PYTORCH_NO_CUDA_MEMORY_CACHING";
  // A tracker would be accepted, and never called.
  if (!allocator->initialized()) return "PyTorch has not initialised CUDA";

  allocator->attachAllocatorTraceTracker([&host](const TraceEntry& entry) { trace(host, entry); });
  for (int tries = 1; !list(host, allocator->snapshot(), tries == kListingTries);) ++tries;
  return {};
}

}  // namespace

const char* prof_torch_attach_cuda(const prof_torch_cuda_host* host) {
  static std::string reason;
  try {
    reason = attach(*host);
  } catch (const std::exception& error) {
    reason = error.what();
    reason = reason.substr(0, reason.find('\n'));  // a backtrace follows
  }
  return reason.empty() ? nullptr : reason.c_str();
}
