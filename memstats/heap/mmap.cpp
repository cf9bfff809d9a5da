// Anonymous mappings. They are few, so all are recorded even when the heap is sampled.
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdarg>

#include "memstats/heap/spare_stack.hpp"

namespace prof::heap {
namespace {

using wire::MemoryOp;

std::uint64_t page_bytes() { return static_cast<std::uint64_t>(getpagesize()); }

// An allocator calls these with its locks held, and starting may allocate. So they never start.
void record(MemoryOp op, const void* address, std::uint64_t bytes, const unwind::Registers* from) {
  if (mode.load(std::memory_order_acquire) < Mode::All || number_of(address) % page_bytes() != 0)
    return;
  const auto padding = static_cast<std::uint32_t>(-bytes % page_bytes());
  send_event(wire::kMmapAllocator, address, bytes + padding, {.padding = padding, .op = op}, from);
}

// The first thread's stack is near the end of the address space, and has the auxiliary vector.
bool passes_first_stack(const void* address, std::uint64_t bytes) {
  if (mode.load(std::memory_order_acquire) < Mode::All) return false;
  const std::uint64_t stack = getauxval(AT_RANDOM);
  return number_of(address) <= stack && bytes > stack - number_of(address);
}

[[gnu::always_inline]] inline void* map(void* wanted, std::size_t bytes, int protection, int flags,
                                        int file, off_t offset) {
  if (!find_next()) return MAP_FAILED;
  void* const address = next.mmap(wanted, bytes, protection, flags, file, offset);
  if (address == MAP_FAILED) return address;
  const unwind::Registers from = wire::caller();
  if ((flags & MAP_ANONYMOUS) != 0 && !is_paused()) {
    record(MemoryOp::Map, address, bytes, &from);
  } else if ((flags & MAP_FIXED) != 0) {
    record(MemoryOp::Unmap, address, bytes, nullptr);
  }
  return address;
}

}  // namespace
}  // namespace prof::heap

using prof::heap::next;
using prof::heap::record;
using prof::wire::MemoryOp;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

PROF_HOOK void* mmap(void* wanted, size_t bytes, int protection, int flags, int file,
                     off_t offset) noexcept {
  return prof::heap::map(wanted, bytes, protection, flags, file, offset);
}

PROF_HOOK void* mmap64(void* wanted, size_t bytes, int protection, int flags, int file,
                       off_t offset) noexcept {
  return prof::heap::map(wanted, bytes, protection, flags, file, offset);
}

PROF_HOOK int munmap(void* address, size_t bytes) noexcept {
  if (!prof::heap::find_next()) return -1;
  // It is recorded first, or another thread could record the address before. But a range that may
  // pass the end of the address space would take every mapping above it along.
  const bool is_doubtful = prof::heap::passes_first_stack(address, bytes);
  if (!is_doubtful) record(MemoryOp::Move, address, bytes, nullptr);
  const int result = next.munmap(address, bytes);
  if (is_doubtful && result == 0) record(MemoryOp::Unmap, address, bytes, nullptr);
  if (!is_doubtful && result != 0) {
    const prof::unwind::Registers from = prof::wire::caller();
    record(MemoryOp::Moved, address, bytes, &from);
  }
  return result;
}

PROF_HOOK void* mremap(void* old, size_t old_bytes, size_t bytes, int flags, ...) noexcept {
  if (!prof::heap::find_next()) return MAP_FAILED;
  va_list rest;
  va_start(rest, flags);
  void* const wanted =
      (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  const prof::unwind::Registers from = prof::wire::caller();
  record(MemoryOp::Move, old, old_bytes, nullptr);
  void* const address = next.mremap(old, old_bytes, bytes, flags, wanted);
  if (address == MAP_FAILED || (flags & MREMAP_DONTUNMAP) != 0)
    record(MemoryOp::Moved, old, old_bytes, &from);
  if (address != MAP_FAILED) record(MemoryOp::Moved, address, bytes, &from);
  return address;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
