#include <malloc.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <random>
#include <thread>
#include <vector>

#include "tests/end_to_end/programs/native.hpp"
#include "tests/end_to_end/programs/scenario.hpp"

namespace {

using scenario::kept;

void require(bool condition) {
  if (!condition) std::abort();
}

// Each leaks a block of 1,000 + n bytes, and frees one of 2,000 + n.
SCENARIO(every_function) {
  constexpr std::align_val_t kWide{256};
  const std::nothrow_t quiet;
  for (const std::size_t base : {1000U, 2000U}) {
    void* aligned = nullptr;
    require(posix_memalign(&aligned, 64, base + 1) == 0);
    const std::array from_c{aligned,
                            std::malloc(base + 2),
                            std::calloc(1, base + 3),
                            std::realloc(nullptr, base + 4),
                            reallocarray(nullptr, 1, base + 5),
                            memalign(64, base + 6),
                            valloc(base + 7),
                            std::aligned_alloc(8, base + 8)};
    const std::array from_new{operator new(base + 9),
                              operator new(base + 10),
                              operator new(base + 11, quiet),
                              operator new[](base + 12),
                              operator new[](base + 13),
                              operator new[](base + 14, quiet),
                              operator new(base + 24, std::align_val_t{8}),
                              operator new(base + 32, std::align_val_t{8}),
                              operator new(base + 40, std::align_val_t{8}, quiet),
                              operator new[](base + 48, std::align_val_t{8}),
                              operator new[](base + 56, std::align_val_t{8}),
                              operator new[](base + 64, std::align_val_t{8}, quiet)};
    kept(from_c.data());
    kept(from_new.data());
    if (base == 1000) continue;
    std::ranges::for_each(from_c, std::free);
    operator delete(from_new[0]);
    operator delete(from_new[1], base + 10);
    operator delete(from_new[2], quiet);
    operator delete[](from_new[3]);
    operator delete[](from_new[4], base + 13);
    operator delete[](from_new[5], quiet);
    operator delete(from_new[6], std::align_val_t{8});
    operator delete(from_new[7], base + 32, std::align_val_t{8});
    operator delete(from_new[8], std::align_val_t{8}, quiet);
    operator delete[](from_new[9], std::align_val_t{8});
    operator delete[](from_new[10], base + 56, std::align_val_t{8});
    operator delete[](from_new[11], std::align_val_t{8}, quiet);
  }
  void* const wide = operator new(8, kWide);
  require(reinterpret_cast<std::uintptr_t>(wide) % 256 == 0);
  operator delete(wide, kWide);
}

SCENARIO(failures) {
  const volatile std::size_t too_much = std::size_t{1} << 60;
  errno = EDOM;
  void* const block = kept(std::malloc(1001));
  require(errno == EDOM && std::realloc(block, too_much) == nullptr && errno == ENOMEM);
  kept(std::realloc(kept(std::malloc(1002)), 0));  // NOLINT(*UnixAPI)
  std::set_new_handler([] {
    scenario::say("handler");
    std::set_new_handler(nullptr);
  });
  try {
    kept(operator new(too_much));
  } catch (const std::bad_alloc&) {
    scenario::say("caught");
  }
}

// Threads swap blocks through one table, so each frees and resizes the others'. Meanwhile the first
// forks. Every block has 1,000 to 1,099 bytes.
OWN_FRAME void trade(std::array<std::atomic<void*>, 64>& table, unsigned seed, std::int64_t count) {
  std::minstd_rand random(seed);
  for (std::int64_t turn = 0; turn < count; ++turn) {
    void* const theirs = table[random() % table.size()].exchange(nullptr);
    void* const ours = std::realloc(theirs, 1000 + random() % 100);
    std::free(table[random() % table.size()].exchange(ours));
  }
}

SCENARIO(trading) {
  std::array<std::atomic<void*>, 64> table{};
  std::vector<std::thread> threads;
  for (unsigned seed = 1; seed <= 4; ++seed)
    threads.emplace_back(trade, std::ref(table), seed, count);
  for (int child = 0; child < 10; ++child) {
    if (fork() == 0) {
      trade(table, 9, 100);
      _exit(0);
    }
    int status = -1;
    require(wait(&status) > 0 && status == 0);
  }
  for (std::thread& thread : threads) thread.join();
  std::size_t live = 0;
  for (const std::atomic<void*>& block : table) live += block != nullptr ? 1U : 0U;
  std::printf("%zu\n", live);
}

// Its destructor runs after the recorder's.
SCENARIO(late_free) {
  static pthread_key_t key;
  static thread_local int rounds = 0;
  pthread_key_create(&key, [](void* block) {
    ++rounds < 3 ? void(pthread_setspecific(key, block)) : std::free(block);
  });
  std::thread([] { pthread_setspecific(key, std::malloc(1001)); }).join();
}

SCENARIO(allocate_until_killed) {
  for (std::int64_t turn = 0; turn < count; ++turn) kept(std::malloc(1001));
  std::raise(SIGKILL);
}

SCENARIO(fork_and_exec) {
  void* const inherited = kept(std::malloc(1001));
  if (fork() == 0) {
    std::free(inherited);
    kept(std::malloc(1002));
    execl("/proc/self/exe", "native", "deep", "0", nullptr);
  }
  wait(nullptr);
}

// No fork handler runs for these. The scope's name is known by then, so it is written inline.
SCENARIO(bare_children) {
  static std::int64_t scopes = count;
  const auto work = [](void*) {
    for (std::int64_t turn = 0; turn < scopes; ++turn) {
      PROF_SCOPE("child");
    }
    return 0;
  };
  {
    PROF_SCOPE("parent");
  }
  work(nullptr);
  alignas(16) static std::array<char, 1 << 16> stack;
  if (_Fork() == 0 || syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) _exit(work(nullptr));
  clone(work, stack.data() + stack.size(), SIGCHLD, nullptr);
  while (wait(nullptr) > 0) {
  }
  {
    PROF_SCOPE("parent");
  }
}

OWN_FRAME void make_small() { kept(std::malloc(40)); }
OWN_FRAME void make_medium() { kept(std::malloc(3000)); }
OWN_FRAME void make_temporary() { std::free(kept(std::malloc(100))); }

SCENARIO(mixture) {
  for (std::int64_t turn = 0; turn < count; ++turn) {
    make_small();
    make_temporary();
    if (turn % 100 == 0) make_medium();
  }
  kept(std::malloc(1'000'001));
}

// Maps, unmaps and moves random ranges of one area, and prints how much of it is left anonymous.
SCENARIO(random_mappings) {
  const auto page = static_cast<std::size_t>(getpagesize());
  std::array<bool, 64> is_anonymous{};
  const int file = memfd_create("area", 0);
  const auto map = [&](char* at, std::size_t pages, int flags) {
    return static_cast<char*>(mmap(at, pages * page, PROT_READ, MAP_PRIVATE | flags,
                                   (flags & MAP_ANONYMOUS) != 0 ? -1 : file, 0));
  };
  char* const area = map(nullptr, is_anonymous.size(), 0);
  std::minstd_rand random;  // NOLINT(cert-msc51-cpp)
  for (std::int64_t turn = 0; turn < count; ++turn) {
    const std::size_t pages = 1 + random() % 8;
    const std::size_t first = random() % (is_anonymous.size() - pages);
    const std::size_t target = random() % is_anonymous.size();
    char* const at = area + first * page;
    const std::size_t choice = random() % 4;
    if (choice == 0 && target != first) {
      require(mremap(at, page, page, MREMAP_MAYMOVE | MREMAP_FIXED, area + target * page) !=
              MAP_FAILED);
      is_anonymous[target] = std::exchange(is_anonymous[first], false);
      map(at, 1, MAP_FIXED);
      continue;
    }
    if (choice == 1) munmap(at, pages * page);
    map(at, pages,
        MAP_FIXED | (choice == 2 ? MAP_ANONYMOUS : 0) | (turn % 2 == 0 ? MAP_ANONYMOUS : 0));
    std::fill_n(&is_anonymous[first], pages, choice == 2 || turn % 2 == 0);
  }
  std::printf("%zu\n", page * static_cast<std::size_t>(std::ranges::count(is_anonymous, true)));
}

}  // namespace
