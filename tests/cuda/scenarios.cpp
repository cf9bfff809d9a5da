// CUDA programs with known work, and nothing of prof's in them: PROGRAM SCENARIO [COUNT]
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "gpu.hpp"

namespace {

using gpu::Direction;
using gpu::Kernel;
using namespace std::chrono_literals;

constexpr std::size_t kBytes = 1 << 20;

struct Range {
  explicit Range(const char* name) { nvtxRangePushA(name); }
  ~Range() { nvtxRangePop(); }
};

void launch_many(long count, gpu::Stream stream, Kernel kernel = Kernel::Tiny) {
  for (long launch = 0; launch < count; ++launch) gpu::launch(kernel, stream);
}

template <class Body>
void print_ns_for_each(long count, Body body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  gpu::wait_for_all();
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  std::printf("%.0f\n", time.count() / static_cast<double>(count));
}

// 100 kernels on each of two threads and streams, 3 copies, a fill, and 10 replays of 3 kernels.
void known(long /*count*/) {
  gpu::Stream first = gpu::create_stream();
  gpu::Stream second = gpu::create_stream();
  std::vector<char> host(kBytes);
  void* block = gpu::allocate(kBytes);
  void* pooled = gpu::allocate_async(2 * kBytes, first);
  {
    const Range range("transfers");
    gpu::copy(Direction::ToDevice, block, host.data(), kBytes, first);
    gpu::fill(pooled, 7, 2 * kBytes, first);
    gpu::copy(Direction::OnDevice, pooled, block, kBytes / 2, first);
    gpu::copy(Direction::ToHost, host.data(), pooled, kBytes / 4, first);
  }
  gpu::make_wait(second, first);
  std::thread worker([&] {
    std::printf("%d\n", gettid());
    const Range range("worker");
    launch_many(100, second);
    gpu::wait(second);
  });
  {
    const Range range("main");
    for (int launch = 0; launch < 100; ++launch) gpu::launch(Kernel::Tiny, first, 264, 256);
    gpu::wait(first);
  }
  worker.join();

  gpu::begin_capture(first);
  for (const auto& [name, count] : {std::pair("attention", 2), std::pair("norm", 1)}) {
    const Range range(name);
    launch_many(count, first);
  }
  gpu::Graph graph = gpu::end_capture(first);
  const Range range("replay");
  for (int replay = 0; replay < 10; ++replay) gpu::replay(graph, first);
  gpu::release_async(pooled, first);
  gpu::wait_for_all();
  gpu::release(block);
}

void errors(long /*count*/) {
  gpu::Stream stream = gpu::create_stream();
  const bool succeeded =
      gpu::allocate(std::size_t{1} << 50) != nullptr || gpu::launch(Kernel::Tiny, stream, 1, 4096);
  gpu::launch(Kernel::Fault, stream);
  if (succeeded || gpu::wait(stream)) std::exit(1);
}

// Prints each launch's occupancy, by CUDA's own account.
void occupancy(long /*count*/) {
  for (const auto& [threads, shared_bytes] :
       {std::pair(32, 0), {256, 0}, {256, 40'000}, {256, 60'000}, {1024, 0}}) {
    gpu::launch(Kernel::Tiny, nullptr, 1000, threads, shared_bytes);
    std::printf("%.3f\n", gpu::occupancy(threads, shared_bytes));
  }
  gpu::wait_for_all();
}

void launches(long count) {
  gpu::Stream stream = gpu::create_stream();
  launch_many(1000, stream);
  gpu::wait_for_all();
  print_ns_for_each(count, [&] { launch_many(count, stream); });
}

// A graph of 98 kernels, a copy and a fill, replayed COUNT times.
void replays(long count) {
  gpu::Stream stream = gpu::create_stream();
  char* block = static_cast<char*>(gpu::allocate(kBytes));
  gpu::begin_capture(stream);
  launch_many(98, stream);
  gpu::copy(Direction::OnDevice, block, block + 1024, 1024, stream);
  gpu::fill(block, 0, 1024, stream);
  gpu::Graph graph = gpu::end_capture(stream);
  print_ns_for_each(count, [&] {
    for (long replay = 0; replay < count; ++replay) gpu::replay(graph, stream);
  });
}

void unsynchronised(long count) { launch_many(count, nullptr, Kernel::Spin); }

// Ends by signal COUNT, or by _exit, half a second after 1000 kernels are done.
void idle_death(long count) {
  launch_many(1000, nullptr);
  gpu::wait_for_all();
  std::this_thread::sleep_for(500ms);
  if (count != 0) std::raise(static_cast<int>(count));
  _exit(0);
}

void rounds(long count) {
  for (long round = 0; round < count; round += 100) {
    launch_many(100, nullptr, Kernel::Spin);
    gpu::wait_for_all();
  }
}

void busy_death(long count) {
  rounds(count);
  std::raise(SIGKILL);
}

void hung_death(long /*count*/) {
  launch_many(1000, nullptr);
  gpu::wait_for_all();
  std::this_thread::sleep_for(300ms);
  gpu::launch(Kernel::Hang, nullptr);
  std::this_thread::sleep_for(300ms);
  std::raise(SIGKILL);
}

// 100 kernels here, 100 in a spawned child, and forked children that only exit.
void children(long /*count*/) {
  launch_many(50, nullptr);
  for (int child = 0; child < 4; ++child) {
    if (fork() == 0) std::exit(0);
  }
  if (fork() == 0) {
    execl("/proc/self/exe", "spawned", "plain", "100", nullptr);
    _exit(1);
  }
  for (int status = 0; wait(&status) > 0;) {
    if (status != 0) std::exit(1);
  }
  launch_many(50, nullptr);
  gpu::wait_for_all();
}

void plain(long count) {
  const Range range("plain");
  launch_many(count, nullptr);
  gpu::wait_for_all();
}

// 10 kernels before the profiler starts, 20 until it stops, and 40 after.
void start_and_stop(long /*count*/) {
  plain(10);
  gpu::start_profiler();
  launch_many(20, nullptr, Kernel::Spin);
  gpu::stop_profiler();
  gpu::wait_for_all();
  plain(40);
}

// COUNT recordings, each of 5 kernels and a replay of 2 that were captured in a pause. As much runs
// in each pause, and another thread launches throughout.
void pauses(long count) {
  gpu::Stream stream = gpu::create_stream();
  gpu::begin_capture(stream);
  launch_many(2, stream, Kernel::Spin);
  gpu::Graph graph = gpu::end_capture(stream);
  std::atomic<bool> is_done = false;
  std::thread other([&is_done, own = gpu::create_stream()] {
    while (!is_done) {
      launch_many(10, own);
      gpu::wait(own);
    }
  });
  for (long round = 0; round < count; ++round) {
    for (void (*turn)() : {gpu::start_profiler, gpu::stop_profiler}) {
      turn();
      launch_many(5, stream, Kernel::Spin);
      gpu::replay(graph, stream);
    }
    gpu::wait(stream);
  }
  is_done = true;
  other.join();
}

// COUNT kernels before each of two resets, and as many after them.
void resets(long count) {
  for (int round = 0; round < 2; ++round) {
    plain(count);
    gpu::reset();
  }
  plain(count);
}

// COUNT threads, one after another, that each launch 10 kernels and end.
void threads(long count) {
  for (long thread = 0; thread < count; ++thread)
    std::thread([] { launch_many(10, nullptr); }).join();
  gpu::wait_for_all();
}

// 100 kernels, and a capture of 10 that lasts through several collections. A call that is not
// allowed meanwhile, on any thread, would spoil it.
void slow_capture(long /*count*/) {
  gpu::Stream stream = gpu::create_stream();
  launch_many(100, stream, Kernel::Spin);
  gpu::begin_capture(stream);
  for (int node = 0; node < 10; ++node) {
    gpu::launch(Kernel::Tiny, stream);
    std::this_thread::sleep_for(50ms);
  }
  gpu::replay(gpu::end_capture(stream), stream);
  gpu::wait_for_all();
}

// Loads PTX with a kernel named as Kernel::Tiny is, and PTX that is not valid.
void modules(long /*count*/) {
  if (!gpu::load_ptx(".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry "
                     "_Z4tinyx(.param .u64 x) { ret; }\n") ||
      gpu::load_ptx("// not PTX\nnonsense\n"))
    std::exit(1);
  plain(1);
}

// A Profiler with no options, from the library that PROF_LIBRARY names.
class OwnProfiler {
 public:
  void start() const { call("prof_profiler_start"); }
  void stop() const { call("prof_profiler_stop"); }

 private:
  void call(const char* name) const {
    if (reinterpret_cast<int (*)(void*, void*)>(dlsym(library_, name))(profiler_, nullptr) != 0)
      std::exit(1);
  }

  void* library_ = dlopen(std::getenv("PROF_LIBRARY"), RTLD_NOW);
  void* profiler_ =
      reinterpret_cast<void* (*)(void*)>(dlsym(library_, "prof_profiler_create"))(nullptr);
};

// Three recordings, of COUNT kernels that are not waited for, with as many between them.
void embedded(long count) {
  const OwnProfiler profiler;
  for (int round = 0; round < 3; ++round) {
    plain(count);
    profiler.start();
    launch_many(count, nullptr, Kernel::Spin);
    profiler.stop();
  }
}

// One recording that starts before CUDA does.
void embedded_early(long count) {
  const OwnProfiler profiler;
  profiler.start();
  gpu::start();
  plain(count);
  profiler.stop();
}

// Its one kernel outlasts the wait for it.
void embedded_hang(long /*count*/) {
  const OwnProfiler profiler;
  profiler.start();
  gpu::launch(Kernel::Hang, nullptr);
  profiler.stop();
  _exit(0);
}

}  // namespace

int main(int argc, char** argv) {
#define SCENARIO(name) \
  {                    \
    #name, name        \
  }
  const std::map<std::string, void (*)(long)> scenarios{
      SCENARIO(known),      SCENARIO(errors),         SCENARIO(occupancy),
      SCENARIO(launches),   SCENARIO(replays),        SCENARIO(unsynchronised),
      SCENARIO(idle_death), SCENARIO(busy_death),     SCENARIO(hung_death),
      SCENARIO(children),   SCENARIO(plain),          SCENARIO(start_and_stop),
      SCENARIO(rounds),     SCENARIO(pauses),         SCENARIO(resets),
      SCENARIO(threads),    SCENARIO(slow_capture),   SCENARIO(modules),
      SCENARIO(embedded),   SCENARIO(embedded_early), SCENARIO(embedded_hang)};
  const auto scenario = scenarios.find(argc > 1 ? argv[1] : "");
  if (scenario == scenarios.end()) return 64;
  if (scenario->second != embedded_early) gpu::start();
  scenario->second(argc > 2 ? std::strtol(argv[2], nullptr, 10) : 0);
}
