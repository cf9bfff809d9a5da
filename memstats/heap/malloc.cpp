// The malloc family.
#include <link.h>
#include <malloc.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "memstats/heap/blocks.hpp"
#include "memstats/heap/spare_stack.hpp"

namespace prof::heap {
namespace {

using wire::kHeapAllocator;
using wire::MemoryOp;

std::size_t product_or_most(std::size_t count, std::size_t size) {
  std::size_t bytes = 0;
  return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

// A free is recorded before the memory is given up, or another thread could record its address
// first. It is in a pause too, or the blocks from before that would look like leaks.
bool is_free_to_be_recorded(const void* block) {
  const Mode now = mode.load(std::memory_order_acquire);
  return now >= Mode::All && !this_thread.is_inside &&
         (now == Mode::All || forget_sample(number_of(block)));
}

[[gnu::noinline]] void* reallocate_recorded(void* old, std::size_t bytes,
                                            const unwind::Registers& from) {
  const bool was_recorded = old != nullptr && is_free_to_be_recorded(old);
  if (was_recorded) send_event(kHeapAllocator, old, 0, {.op = MemoryOp::Resize}, nullptr);
  void* const block =
      allocate_recorded(bytes, from.pc, from.sp, from.fp, [=] { return next.realloc(old, bytes); });
  // With no bytes, a null pointer says that the block was freed.
  if (block != nullptr || bytes == 0 || !was_recorded) return block;
  if (mode != Mode::Sampled || remember_sample(number_of(old)))
    send_event(kHeapAllocator, old, 0, {.op = MemoryOp::Revive}, nullptr);
  return nullptr;
}

[[gnu::always_inline]] inline void* reallocate(void* old, std::size_t bytes) {
  if (was_skipped(old)) return allocate(bytes, [=] { return next.realloc(old, bytes); });
  return reallocate_recorded(old, bytes, wire::caller());
}

}  // namespace

void record_allocation(const void* block, std::uint64_t bytes, const unwind::Registers& from) {
  wire::MemoryDetails details;
  if (block == nullptr) [[unlikely]] {
    if (bytes == 0 || errno != ENOMEM) return;
    details.op = MemoryOp::Failure;
  } else if (mode.load(std::memory_order_relaxed) == Mode::Sampled) {
    const std::uint64_t weight = weigh_sample(bytes);
    if (weight == 0 || is_paused() || !remember_sample(number_of(block))) return;
    details = {.padding = static_cast<std::uint32_t>((weight - 1) * bytes),
               .flags = wire::kSampled};
    bytes *= weight;
  }
  if (!is_paused()) send_event(kHeapAllocator, block, bytes, details, &from);
}

void release_recorded(void* block, const void* caller) {
  // This never starts recording, which would call dlsym() while that frees its last error.
  if (block == nullptr || (mode == Mode::Unstarted && !find_next())) return;
  // The loader frees its notes on a library when it unloads it, even for a dlclose() inside libc.
  constexpr std::uint64_t kLoaderBytesAtMost = 1 << 20;
  if (number_of(caller) - _r_debug.r_ldbase < kLoaderBytesAtMost && mode == Mode::All) [[unlikely]]
    prof_detail_note_loader_activity();
  if (is_free_to_be_recorded(block)) with_room([=] { prof_detail_heap_free(number_of(block)); });
  next.free(block);
}

}  // namespace prof::heap

using prof::heap::allocate;
using prof::heap::next;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

PROF_HOOK void* malloc(size_t bytes) noexcept {
  return allocate(bytes, [=] { return next.malloc(bytes); });
}

PROF_HOOK void* calloc(size_t count, size_t size) noexcept {
  return allocate(prof::heap::product_or_most(count, size),
                  [=] { return next.calloc(count, size); });
}

PROF_HOOK void* realloc(void* old, size_t bytes) noexcept {
  return prof::heap::reallocate(old, bytes);
}

PROF_HOOK void* reallocarray(void* old, size_t count, size_t size) noexcept {
  return prof::heap::reallocate(old, prof::heap::product_or_most(count, size));
}

PROF_HOOK void free(void* block) noexcept { prof::heap::release(block); }
PROF_HOOK void free_sized(void* block, size_t) noexcept { prof::heap::release(block); }
PROF_HOOK void free_aligned_sized(void* block, size_t, size_t) noexcept {
  prof::heap::release(block);
}

PROF_HOOK void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
  return allocate(bytes, [=] { return next.aligned_alloc(alignment, bytes); });
}

PROF_HOOK void* memalign(size_t alignment, size_t bytes) noexcept {
  return allocate(bytes, [=] { return next.memalign(alignment, bytes); });
}

PROF_HOOK int posix_memalign(void** result, size_t alignment, size_t bytes) noexcept {
  int error = ENOMEM;
  const int errno_before = errno;
  allocate(bytes, [&] {
    errno = error = next.posix_memalign(result, alignment, bytes);
    return error == 0 ? *result : nullptr;
  });
  errno = errno_before;
  return error;
}

PROF_HOOK void* valloc(size_t bytes) noexcept {
  return allocate(bytes, [=] { return next.valloc(bytes); });
}

PROF_HOOK void* pvalloc(size_t bytes) noexcept {
  return allocate(bytes, [=] { return next.pvalloc(bytes); });
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
