// What the benchmark programs share, so that ours and the peer's do the same work.
#pragma once

#include <prof/detail/abi.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <thread>
#include <vector>

namespace bench {

template <class Value>
void keep(const Value& value) {
  asm volatile("" : : "r"(value));
}

template <class Body>
double ns_per_call(std::int64_t calls, Body body) {
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t call = 0; call < calls; ++call) body(call);
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  return time.count() / static_cast<double>(calls);
}

// The median of bursts, with a pause for the collector after each.
template <class Body>
double ns_in_bursts(std::int64_t calls, Body body) {
  std::vector<double> bursts(21);
  for (double& burst : bursts) {
    burst = ns_per_call(calls, body);
    std::this_thread::sleep_for(std::chrono::milliseconds(40));
  }
  std::ranges::sort(bursts);
  return bursts[bursts.size() / 2];
}

inline void read_clock_twice(std::int64_t /*call*/) {
  keep(prof_detail_cycles());
  keep(prof_detail_cycles());
}

// Work of a random length, from none to twice `mean_ns`.
class RandomWork {
 public:
  explicit RandomWork(double mean_ns) {
    constexpr std::uint64_t kTrialSteps = 1'000'000;
    const double ns_per_step =
        ns_per_call(10, [this](std::int64_t) { spin(kTrialSteps); }) / kTrialSteps;
    max_steps_ = static_cast<std::uint64_t>(2 * mean_ns / ns_per_step);
  }

  void operator()() { spin((state_ >> 32) * max_steps_ >> 32); }

 private:
  void spin(std::uint64_t steps) {
    for (std::uint64_t step = 0; step <= steps; ++step) {
      state_ = state_ * 6364136223846793005 + 1442695040888963407;
      keep(state_);
    }
  }

  std::uint64_t state_ = 1;
  std::uint64_t max_steps_ = 0;
};

}  // namespace bench
