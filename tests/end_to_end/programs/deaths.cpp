// Programs that die with scopes open, and programs that outlast their collector.
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <latch>
#include <thread>

#include "tests/end_to_end/programs/scenario.hpp"

namespace {

using namespace std::chrono_literals;

void die_with_scopes_open(std::int64_t count, void (*die)()) {
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  PROF_SCOPE("outer");
  std::latch started(1);
  std::thread([&] {
    PROF_SCOPE("hung");
    started.count_down();
    pause();
  }).detach();
  started.wait();
  scenario::work(count);
  const prof::Range range("pending");
  const prof::Scope inner("inner");
  inner.arg("last words", 42);
  die();
}

SCENARIO(sigkill) {
  die_with_scopes_open(count, [] { raise(SIGKILL); });
}

SCENARIO(segfault) {
  die_with_scopes_open(count, [] {
    std::signal(SIGSEGV, SIG_DFL);
    raise(SIGSEGV);
  });
}

SCENARIO(quick_exit) {
  die_with_scopes_open(count, [] { _exit(3); });
}

// Records COUNT scopes, waits for the test, and does so twice more.
SCENARIO(phases) {
  PROF_SCOPE("outer");
  for (int phase = 0; phase < 3; ++phase) {
    {
      PROF_SCOPE("phase");
      scenario::work(count);
    }
    scenario::say("waiting");
    scenario::await_line();
  }
  scenario::say("finished");
}

// Says its pid, and records in bursts of COUNT until it is killed.
SCENARIO(endless) {
  scenario::say(std::to_string(getpid()).c_str());
  PROF_SCOPE("outer");
  for (;; std::this_thread::sleep_for(1ms)) scenario::work(count);
}

SCENARIO(work) {
  scenario::work(count);
  scenario::say("finished");
}

}  // namespace
