#include <alloca.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>
#include <prof/memory.hpp>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <random>
#include <string>
#include <thread>

#include "tests/end_to_end/programs/native.hpp"
#include "tests/end_to_end/programs/scenario.hpp"

namespace {

using scenario::kept;

// A random walk through frames of every sort. It leaks blocks of distinct sizes, and prints each
// size with the functions that it knows to be open.
std::minstd_rand random_bits;  // NOLINT(cert-msc51-cpp)
std::array<const char*, 64> open_functions;
std::size_t depth = 0;
std::size_t next_size = 100'000;

void walk();

[[gnu::always_inline]] inline void visit(const char* function) {
  open_functions.at(depth++) = function;
  walk();
  --depth;
}

// Twins have the same frame, so only a return address tells their stacks apart.
OWN_FRAME void via_plain() { visit("via_plain"); }
OWN_FRAME void via_twin() { visit("via_twin"); }
[[gnu::always_inline]] inline void via_inlined() { visit("via_inlined"); }
OWN_FRAME void via_alloca() {
  kept(alloca(16 * (random_bits() % 4)));
  visit("via_alloca");
}
OWN_FRAME void via_realigned() {
  alignas(64) std::array<char, 64> aligned;
  kept(aligned.data());
  kept(alloca(16 * (random_bits() % 4)));
  visit("via_realigned");
}
OWN_FRAME int via_qsort(const void*, const void*) {
  visit("via_qsort");
  return 0;
}
OWN_FRAME void via_signal(int) { visit("via_signal"); }

OWN_FRAME void walk() {
  constexpr std::size_t kDeepest = 12;
  for (std::size_t turns = 1 + random_bits() % 3; turns > 0; --turns) {
    std::array<int, 2> pair{};
    switch (depth < kDeepest ? random_bits() % 12 : 0) {
      case 1:
      case 2:
        kept(random_bits() % 2 == 0 ? via_plain : via_twin)();
        break;
      case 3:
        via_inlined();
        break;
      case 4:
        via_alloca();
        break;
      case 5:
        via_realigned();
        break;
      case 6:
        std::qsort(pair.data(), pair.size(), sizeof(int), via_qsort);
        break;
      case 7:
        std::raise(SIGUSR1);
        break;
      default:
        kept(std::malloc(++next_size));
        std::printf("%zu", next_size);
        for (std::size_t level = 0; level < depth; ++level)
          std::printf(" %s", open_functions[level]);
        std::puts("");
    }
  }
}

SCENARIO(random_stacks) {
  struct sigaction action{};
  action.sa_handler = via_signal;
  action.sa_flags = SA_NODEFER;
  sigaction(SIGUSR1, &action, nullptr);
  for (const std::size_t end = next_size + static_cast<std::size_t>(count); next_size < end;)
    walk();
}

OWN_FRAME void descend(std::int64_t levels) {
  levels > 0 ? descend(levels - 1) : void(kept(std::malloc(100'001)));
  kept(&levels);
}
SCENARIO(deep) { descend(count); }

OWN_FRAME void in_fiber() { kept(std::malloc(100'001)); }
SCENARIO(fiber) {
  static std::array<char, 1 << 16> stack;
  ucontext_t home;
  ucontext_t fiber;
  getcontext(&fiber);
  fiber.uc_stack = {.ss_sp = stack.data(), .ss_flags = 0, .ss_size = stack.size()};
  fiber.uc_link = &home;
  makecontext(&fiber, in_fiber, 0);
  swapcontext(&home, &fiber);
  kept(std::malloc(100'002));
}

#if defined(__x86_64__)
// Its table says that the caller's frame is where rbp points, and that is nowhere.
extern "C" void with_wrong_table(void (*)());
asm(R"(
  .pushsection .text
  .type with_wrong_table, @function
with_wrong_table:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa %rbp, 16
  movabs $0x7ffffffff000, %rbp
  call *%rdi
  pop %rbp
  ret
  .cfi_endproc
  .size with_wrong_table, . - with_wrong_table
  .popsection)");
SCENARIO(wrong_table) { with_wrong_table(in_fiber); }
#endif

// The loader puts each where the last one was.
SCENARIO(libraries) {
  for (std::int64_t turn = 0; turn < count; ++turn) {
    void* library = dlopen(turn % 2 == 0 ? "./libfirst.so" : "./libother.so", RTLD_NOW);
    if (library == nullptr) std::abort();
    reinterpret_cast<void (*)()>(dlsym(library, "enter"))();
    dlclose(library);
  }
}

OWN_FRAME void take_from(const prof::Allocator& pool, std::uint64_t address) {
  pool.allocated(address, 64);
  kept(&pool);
}
SCENARIO(hooks_with_stacks) {
  const prof::Allocator plain("plain");
  const prof::Allocator pool("pool", {}, {.stacks = true});
  PROF_SCOPE("fill");
  take_from(plain, 4096);
  take_from(pool, 4096);
}

[[gnu::always_inline]] inline void spin(std::int64_t ms) {
  const auto now_ms = [] {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
  };
  for (const std::int64_t end = now_ms() + ms; now_ms() < end;) {
    for (int turn = 0; turn < 200'000; ++turn) asm volatile("");
  }
}
OWN_FRAME void spin_long(std::int64_t ms) { spin(3 * ms); }
OWN_FRAME void spin_short(std::int64_t ms) { spin(ms); }
OWN_FRAME void spin_on_thread(std::int64_t ms) { spin(ms); }
OWN_FRAME void spin_in_child(std::int64_t ms) { spin(ms); }

volatile std::sig_atomic_t urgent_signals = 0;

SCENARIO(spin) {
  std::signal(SIGURG, [](int) { urgent_signals = urgent_signals + 1; });
  std::raise(SIGURG);
  {
    PROF_SCOPE("outer");
    spin_short(count);
    PROF_SCOPE("inner");
    spin_long(count);
  }
  std::thread([=] {
    pthread_setname_np(pthread_self(), "spinner");
    spin_on_thread(count);
  }).join();
  if (fork() == 0) {
    spin_in_child(count);
    _exit(0);
  }
  wait(nullptr);
  std::printf("%d\n", urgent_signals);
}

// Signals land in the middle of records.
SCENARIO(busy_recording) {
  for (std::int64_t turn = 0; turn < count; ++turn) {
    PROF_SCOPE("work");
    std::free(kept(std::malloc(100'001 % 1000)));
  }
}

}  // namespace
