#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>

#include "tracer/recorder/guest.hpp"

namespace prof::recorder {

// Memory of prof's own, past any hook on malloc or mmap. Null if there is none. It is zero.
inline void* map_pages(std::size_t bytes) {
  const Guest guest;
  const long address = syscall(SYS_mmap, nullptr, bytes, long{PROT_READ | PROT_WRITE},
                               long{MAP_PRIVATE | MAP_ANONYMOUS}, -1L, 0L);
  return address != -1 ? reinterpret_cast<void*>(address) : nullptr;  // NOLINT(*-int-to-ptr)
}

inline void unmap_pages(void* memory, std::size_t bytes) {
  const Guest guest;
  if (bytes != 0) syscall(SYS_munmap, memory, bytes);
}

}  // namespace prof::recorder
