// Programs that fork, exec and take signals.
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <thread>

#include "tests/end_to_end/programs/scenario.hpp"

namespace {

using namespace std::chrono_literals;

template <class Body>
pid_t in_child(Body body) {
  const pid_t child = fork();
  if (child != 0) return child;
  body();
  _exit(0);
}

SCENARIO(forks) {
  prof::Scope parent("parent");
  scenario::work(1);
  std::jthread busy([](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const prof::Scope scope("busy");
      std::this_thread::yield();
    }
  });
  for (std::int64_t child = 0; child < count; ++child) {
    in_child([&] {
      scenario::work(100);
      {
        const prof::Scope same_name("parent");
      }
      parent.end();
    });
  }
  while (wait(nullptr) > 0) {
  }
}

SCENARIO(exec) {
  PROF_SCOPE("before exec");
  execl("/proc/self/exe", "second-image", "work", "5", nullptr);
}

SCENARIO(close_descriptors) {
  const auto close_and_work = [] {
    closefrom(0);
    scenario::work(100'000);
  };
  waitpid(in_child(close_and_work), nullptr, 0);
  close_and_work();
}

// The child goes on once its parent has gone and the test has sent a line.
SCENARIO(orphan) {
  std::array<int, 2> ready{};
  if (pipe(ready.data()) != 0) _exit(1);
  in_child([&] {
    {
      PROF_SCOPE("orphan");
      scenario::work(10);
      close(ready[1]);
      scenario::await_line();
      scenario::work(count);
    }
    scenario::say(prof::enabled() ? "still recording" : "orphan finished");
  });
  close(ready[1]);
  char none = 0;
  if (read(ready[0], &none, 1) != 0) _exit(1);
}

std::atomic<int> deliveries;

// Exits with the number of times that signal COUNT was delivered.
SCENARIO(count_signals) {
  std::signal(static_cast<int>(count), [](int) { ++deliveries; });
  scenario::say("waiting");
  // Spinning takes each delivery at once, so that two cannot merge into one.
  while (deliveries == 0) std::this_thread::yield();
  std::this_thread::sleep_for(300ms);
  _exit(deliveries);
}

}  // namespace
