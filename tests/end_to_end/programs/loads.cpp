// Programs that are large in one direction.
#include <latch>
#include <string>
#include <thread>
#include <vector>

#include "tests/end_to_end/programs/scenario.hpp"

namespace {

SCENARIO(short_threads) {
  for (std::int64_t started = 0; started < count; started += 10) {
    std::vector<std::jthread> threads(10);
    for (std::jthread& thread : threads) {
      thread = std::jthread([] {
        PROF_SCOPE("thread");
        scenario::work(3);
      });
    }
  }
}

// All of them hold a chunk while the main thread records flat out.
SCENARIO(idle_threads) {
  std::latch started(count);
  std::latch released(1);
  std::vector<std::jthread> threads(static_cast<std::size_t>(count));
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      PROF_SCOPE("thread");
      scenario::work(1000);
      started.count_down();
      released.wait();
    });
  }
  started.wait();
  scenario::work(1'000'000);
  released.count_down();
}

SCENARIO(distinct_names) {
  PROF_SCOPE("outer");
  for (std::int64_t index = 0; index < count; ++index) {
    const prof::Scope scope("name " + std::to_string(index));
  }
}

SCENARIO(nesting) {
  std::vector<prof::Scope> scopes;
  for (std::int64_t level = 0; level < count; ++level) scopes.emplace_back("level");
  while (!scopes.empty()) scopes.pop_back();
  PROF_SCOPE("after");
}

SCENARIO(open_ranges) {
  std::vector<prof::Range> ranges;
  for (std::int64_t index = 0; index < count; ++index) ranges.emplace_back("range");
}

}  // namespace
