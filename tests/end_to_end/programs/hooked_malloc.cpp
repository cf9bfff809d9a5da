// A program whose malloc itself calls the hooks, so that prof's own requests come back to them.
#include <malloc.h>
#include <prof/memory.hpp>
#include <prof/prof.hpp>
#include <prof/profiler.hpp>

#include <atomic>
#include <cstdlib>
#include <iostream>
#include <thread>

namespace {

std::atomic<prof_allocator*> heap;

void* reported(void* memory, std::size_t bytes) {
  if (memory != nullptr) prof_allocator_allocated(heap, memory, bytes);
  return memory;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-*): glibc's own names.
extern "C" {
void* __libc_malloc(std::size_t);
void __libc_free(void*);

void* malloc(std::size_t bytes) noexcept { return reported(__libc_malloc(bytes), bytes); }
void free(void* memory) noexcept {
  prof_allocator_freed(heap, memory);
  __libc_free(memory);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-*)

int main() {
  const prof::Allocator hooks("malloc");
  heap = hooks.handle();
  prof::Profiler profiler({.output = "own.profdb"});
  profiler.start();
  void* volatile kept = nullptr;
  std::thread([&] {
    for (int name = 0; name < 3000; ++name)
      const prof::Scope scope("a name that is not short " + std::to_string(name));
    PROF_SCOPE("keep");
    kept = std::malloc(123'456);
  }).join();
  std::cout << !hooks.blocks().empty() << "\n";
  profiler.stop();
  heap = nullptr;
}
