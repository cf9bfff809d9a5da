// Uses NVTX from inside malloc and free, and from a fork handler that is older than the recorder.
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

namespace {

std::atomic<bool> is_marking;

struct Marked {
  bool is_open = is_marking && nvtxRangePushA("allocator") >= 0;
  ~Marked() {
    if (is_open) nvtxRangePop();
  }
};

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-*): these are glibc's names.
extern "C" {
void* __libc_malloc(std::size_t size);
void __libc_free(void* block);

void* malloc(std::size_t size) noexcept {
  const Marked marked;
  return __libc_malloc(size);
}

void free(void* block) noexcept {
  const Marked marked;
  __libc_free(block);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-*)

int main() {
  pthread_atfork(nullptr, nullptr, [] { nvtxMarkA("in the child's handler"); });
  nvtxMarkA("start");
  is_marking = true;
  for (int thread = 0; thread < 100; ++thread) {
    std::thread([] {
      nvtxRangePushA("thread");
      nvtxRangePop();
    }).join();
    if (thread % 10 == 0 && fork() == 0) _exit(0);
    wait(nullptr);
  }
}
