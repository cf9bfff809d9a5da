#include "memstats/heap/interposer.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "memstats/heap/sampling.hpp"
#include "tracer/recorder/guest.hpp"
#include "tracer/wire/device_calls.hpp"

namespace prof::heap {
namespace {

template <class Function>
void find(Function& function, const char* name) {
  function = reinterpret_cast<Function>(dlsym(RTLD_NEXT, name));
}

// A program's own definition comes before a preloaded one.
void warn_if_malloc_is_not_ours() {
  const auto allocate = reinterpret_cast<decltype(Next::malloc)>(dlsym(RTLD_DEFAULT, "malloc"));
  const auto release = reinterpret_cast<decltype(Next::free)>(dlsym(RTLD_DEFAULT, "free"));
  const ThreadState before = std::exchange(this_thread, {});
  this_thread.is_inside = true;
  release(allocate(1));
  if (std::exchange(this_thread, before).was_called) return;
  preload::warn_of_program(
      "has a malloc of its own, which --heap cannot see; link the allocator as a shared library, "
      "or call the hooks of prof::Allocator");
}

[[gnu::constructor]] void on_load() {
  const recorder::Guest guest;
  if (current_mode() != Mode::Off) warn_if_malloc_is_not_ours();
}

}  // namespace

constinit Next next{};
constinit std::atomic<Mode> mode = Mode::Unstarted;
__thread ThreadState this_thread;

// The first call comes before there is a second thread, since making one allocates. From glibc 2.34
// on, a dlsym() that succeeds allocates nothing. Nothing else of libc's may be called, since a
// sanitizer that is starting has hooked it, and cannot pass it on yet.
bool find_next() {
  static constinit bool is_finding = false;
  if (next.munmap != nullptr || std::exchange(is_finding, true)) return next.munmap != nullptr;
  find(next.malloc, "malloc");
  find(next.calloc, "calloc");
  find(next.realloc, "realloc");
  find(next.free, "free");
  find(next.aligned_alloc, "aligned_alloc");
  find(next.memalign, "memalign");
  find(next.posix_memalign, "posix_memalign");
  find(next.valloc, "valloc");
  find(next.pvalloc, "pvalloc");
  find(next.mmap, "mmap");
  find(next.mremap, "mremap");
  find(next.munmap, "munmap");
  return true;
}

Mode start() {
  if (!find_next()) return Mode::Unstarted;
  // The loader and the sanitizers allocate before libc has the environment.
  if (environ == nullptr) return Mode::Off;
  const recorder::Guest guest;
  mode = Mode::Off;
  // A dlopen() allocates before it binds a symbol, so this comes first even in a constructor.
  find_next_operators();
  const char* const interval = secure_getenv(wire::kHeapVariable);
  if (interval == nullptr) return mode;
  prof_detail_start_early();
  if (!prof_detail_is_attached()) return mode;
  const std::uint64_t bytes = std::strtoull(interval, nullptr, 10);
  if (bytes != 0) start_sampling(bytes);
  return mode = bytes != 0 ? Mode::Sampled : Mode::All;
}

}  // namespace prof::heap

void prof::preload::stop() {
  heap::find_next();
  heap::mode = heap::Mode::Off;
}
