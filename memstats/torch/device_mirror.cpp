#include "memstats/torch/device_mirror.hpp"

#include <prof/prof.h>

#include <span>

#include "memstats/hooks/adapter_calls.hpp"
#include "tracer/wire/memory_calls.hpp"

namespace prof::memstats::torch {
namespace {

const void* pointer_to(std::uint64_t address) {
  return reinterpret_cast<const void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

prof_allocator* create_allocator(const std::string& place) {
  const prof_allocator_options options{.place = place.c_str()};
  prof_allocator* allocator = prof_allocator_create(kAllocatorName, &options);
  prof_allocator_adapt(allocator, {.has_python_stacks = true, .joins_late = true});
  return allocator;
}

bool is_recording() { return prof_detail_is_on(PROF_DETAIL_MEMORY) != 0; }

// Unlike prof_counter(), at any level.
void sample(const std::string& name, double value) {
  prof_record_counter(name.c_str(), name.size(), value);
}

}  // namespace

DeviceMirror::DeviceMirror(std::uint32_t device, const Settings& settings, SendStack send_stack)
    : place_(place_of(device)),
      settings_(settings),
      send_stack_(send_stack),
      allocator_(create_allocator(place_)) {}

void DeviceMirror::adopt(const prof_torch_cuda_segment& listed) {
  const Pool pool{.is_small = listed.is_small != 0,
                  .is_expandable = listed.is_expandable != 0,
                  .stream = listed.stream,
                  .private_id = std::to_array(listed.private_pool)};
  add({listed.address, listed.bytes, pool});
  for (const prof_torch_cuda_block& block : std::span(listed.blocks, listed.block_count)) {
    if (!always_splits(pool)) block_starts_.add(block.address);
    prof_allocator_adopt_block(allocator_, block.address, block.bytes,
                               {.requested_bytes = block.requested_bytes,
                                .stream = stream_of(listed.stream),
                                .tag = block.awaits_free != 0 ? kAwaitingFreeTag : nullptr});
  }
}

void DeviceMirror::announce() {
  for (const auto& [address, segment] : segments_.by_address()) {
    prof_allocator_adopt_segment(
        allocator_, address, segment.bytes,
        {.name = name_of(segment.pool).c_str(), .stream = stream_of(segment.pool.stream)});
  }
  prof_allocator_list_adopted(allocator_);
}

void DeviceMirror::apply(const prof_torch_cuda_entry& entry) {
  if (const std::uint64_t requested = std::exchange(requested_free_, 0);
      requested != 0 && (entry.action != PROF_TORCH_FREE_COMPLETED || entry.address != requested))
    prof_allocator_tag(allocator_, pointer_to(requested), kAwaitingFreeTag);
  switch (entry.action) {
    case PROF_TORCH_ALLOC:
      return allocate(entry);
    case PROF_TORCH_FREE_REQUESTED:
      requested_free_ = entry.address;
      return;
    case PROF_TORCH_FREE_COMPLETED:
      if (!is_small(entry.bytes)) block_starts_.remove(entry.address);
      return prof_allocator_freed(allocator_, pointer_to(entry.address));
    case PROF_TORCH_SEGMENT_ALLOC:
    case PROF_TORCH_SEGMENT_MAP:
      return reserve(entry, entry.action == PROF_TORCH_SEGMENT_MAP);
    case PROF_TORCH_SEGMENT_FREE:
    case PROF_TORCH_SEGMENT_UNMAP:
      return release(entry);
    case PROF_TORCH_OOM:
      return fail(entry);
  }
}

void DeviceMirror::allocate(const prof_torch_cuda_entry& entry) {
  // A recording that starts late, or resumes, has not had them.
  if (is_recording() && settings_epoch_ != prof_detail_epoch()) [[unlikely]]
    record_settings();
  std::uint64_t bytes = rounded(settings_, entry.bytes);
  if (!is_small(bytes)) bytes = cut_large_block(entry, bytes);
  const prof_block_details details{.requested_bytes = entry.bytes,
                                   .stream = stream_of(entry.stream)};
  send_stack_();
  prof_allocator_allocated_with(allocator_, pointer_to(entry.address), bytes, &details);
}

// An entry has the requested size. The block's own follows from the free run that it was cut from.
std::uint64_t DeviceMirror::cut_large_block(const prof_torch_cuda_entry& entry,
                                            std::uint64_t bytes) {
  const bool is_never_split = bytes >= settings_.max_split_bytes;
  if (settings_.has_expandable_segments || is_never_split) {
    const Segment* segment = segments_.holding(entry.address);
    if (segment == nullptr || always_splits(segment->pool)) return bytes;
    if (is_never_split) return std::max(bytes, segment->end() - entry.address);
  }
  const std::uint64_t end = std::min(segment_ends_.near(entry.address + bytes),
                                     block_starts_.near(entry.address + bytes));
  block_starts_.add(entry.address);
  return block_bytes(settings_, Pool{}, entry.bytes, end - entry.address);
}

void DeviceMirror::add(const Segment& segment) {
  // A program can turn them on as it runs.
  if (segment.pool.is_expandable && !std::exchange(settings_.has_expandable_segments, true))
    settings_epoch_ = 0;
  if (!always_splits(segment.pool)) segment_ends_.add(segment.end());
  segments_.add(segment);
  capacity_.note_reserved(segments_.bytes());
}

void DeviceMirror::reserve(const prof_torch_cuda_entry& entry, bool is_expandable) {
  cause_ = Cause::Reserve;
  add({.address = entry.address,
       .bytes = entry.bytes,
       .pool = {.is_small = is_small_segment(settings_, entry.bytes, is_expandable),
                .is_expandable = is_expandable,
                .stream = entry.stream,
                .private_id = std::to_array(entry.private_pool)}});
  prof_allocator_set_capacity(allocator_, capacity_.bytes());
}

void DeviceMirror::release(const prof_torch_cuda_entry& entry) {
  cause_ = Cause::Release;
  segment_ends_.remove(entry.address + entry.bytes);
  segments_.remove(entry.address, entry.address + entry.bytes);
}

void DeviceMirror::report(const Segment& segment) {
  if (cause_ == Cause::Listing) return;
  const std::string name = name_of(segment.pool);
  const prof_pool pool{.name = name.c_str(), .stream = stream_of(segment.pool.stream)};
  const bool is_new_memory = cause_ == Cause::Reserve && segment.bytes != 0;
  if (is_new_memory) {
    send_stack_();
    prof_allocator_reserved_in(allocator_, pointer_to(segment.address), segment.bytes, &pool);
  } else if (segment.pool.is_expandable) {
    prof_allocator_regroup(allocator_, segment.address, segment.bytes, pool);
  } else {
    prof_allocator_resized(allocator_, pointer_to(segment.address), segment.bytes);
  }
}

void DeviceMirror::fail(const prof_torch_cuda_entry& entry) {
  const std::uint64_t device_free_bytes = entry.address;
  capacity_.note_failure(settings_, entry.bytes, segments_.bytes(), device_free_bytes);
  prof_allocator_set_capacity(allocator_, capacity_.bytes());
  if (is_recording()) {
    record_settings();  // A trace that keeps only its end may have lost them.
    sample(device_free_counter(place_), static_cast<double>(device_free_bytes));
  }
  const std::string name =
      name_of({.is_small = is_small(entry.bytes), .private_id = std::to_array(entry.private_pool)});
  send_stack_();
  prof_allocator_record_failure(allocator_, entry.bytes,
                                {.name = name.c_str(), .stream = stream_of(entry.stream)});
}

void DeviceMirror::record_settings() {
  settings_epoch_ = prof_detail_epoch();
  sample_settings(settings_, sample);
}

}  // namespace prof::memstats::torch
