#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <prof/memory.hpp>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "tests/end_to_end/programs/scenario.hpp"

namespace {

constexpr std::uint64_t kBase = 1 << 20;

SCENARIO(leak_until_killed) {
  const prof::Allocator pool("pool");
  std::uint64_t next = kBase;
  const auto keep = [&](const char* name, std::uint64_t bytes) {
    const prof::Scope scope(name);
    pool.allocated(std::exchange(next, next + bytes), bytes);
  };
  keep("weights", 1'000'000);
  for (std::int64_t step = 0; step < count; ++step) {
    keep("history", 100);
    prof::step();
  }
  keep("activations", 5000);
  std::raise(SIGKILL);
}

SCENARIO(fail_fragmented) {
  const prof::Allocator pool("a \"pool\"\n\xff", 3);
  pool.reserved(kBase, 1000);
  pool.allocated(kBase + 400, 10, {.tag = "pin\x1b[31m"});
  pool.allocated(kBase + 900, 100);
  errno = EDOM;
  for (std::int64_t failure = 0; failure < count; ++failure) pool.out_of_memory(600);
  scenario::say(errno == EDOM ? "went on" : "errno changed");
}

SCENARIO(fail_with_no_memory_left) {
  const prof::Allocator pool("pool");
  for (std::uint64_t block = 0; block < 5000; ++block) pool.allocated(kBase + block, 1);
  constexpr rlimit kLimit{.rlim_cur = 200 << 20, .rlim_max = 200 << 20};
  setrlimit(RLIMIT_AS, &kLimit);
  for (void* volatile last = &count; last != nullptr;)
    last = std::malloc(64);  // NOLINT(clang-analyzer-unix.Malloc)
  pool.out_of_memory(64);
}

// Each child inherits one block, and leaves one more.
SCENARIO(fork_while_allocating) {
  const prof::Allocator pool("pool");
  pool.allocated(kBase, 100);
  std::atomic<bool> is_done = false;
  const std::jthread busy([&] {
    while (!is_done) {
      pool.allocated(2 * kBase, 0);
      pool.freed(2 * kBase);
    }
  });
  for (std::int64_t child = 0; child < count; ++child) {
    if (fork() == 0) {
      for (std::uint64_t block = 0; block < 200; ++block) pool.allocated(3 * kBase + block, 1);
      _exit(0);
    }
    wait(nullptr);
  }
  is_done = true;
}

// The test stops the collector for the middle part.
SCENARIO(allocate_through_a_gap) {
  const prof::Allocator pool("pool");
  pool.allocated(kBase, 100);
  scenario::say("before");
  scenario::await_line();
  for (std::uint64_t block = 1; block <= 2'000'000; ++block) {
    pool.allocated(kBase + 128 * block, 100);
    pool.freed(kBase + 128 * (block - 1));
  }
  scenario::say("during");
  scenario::await_line();
  for (int wait = 0; wait < 50; ++wait) {
    pool.allocated(64, 7);
    pool.freed(64);
    usleep(10'000);
  }
  pool.allocated(64, 7);
}

}  // namespace
