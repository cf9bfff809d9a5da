// bench-memory WORKLOAD COUNT: prints the nanoseconds that each of COUNT allocations took, with its
// free. The addresses are made up, so that the time is the hooks' alone.
#include <prof/memory.hpp>
#include <prof/prof.hpp>

#include <iostream>
#include <map>
#include <numeric>
#include <string>

#include "tests/benchmarks/timing.hpp"

namespace {

constexpr std::uint64_t kSlotBytes = 4096;

struct Shape {
  std::uint64_t live = 1000;
  int threads = 1;
  bool never_reuses = false;  // an address
  bool has_details = false;
  bool in_c = false;
  bool is_a_job = false;  // with scopes, steps, a leak, and a failure at the end
};

// Frees a random one of its blocks, and puts one of a random size in the place that was freed
// before.
class Churn {
 public:
  Churn(const prof::Allocator& pool, const Shape& shape, std::uint64_t base)
      : pool_(pool), shape_(shape), live_(shape.live), spare_(base + shape.live * kSlotBytes) {
    const std::uint64_t slots = shape.never_reuses ? 1U << 30 : 2 * shape.live;
    pool.reserved(base, slots * kSlotBytes);
    for (std::uint64_t& address : live_) {
      pool.allocated(address = base, size());
      base += kSlotBytes;
    }
  }

  void operator()(std::int64_t /*call*/) {
    const std::uint64_t bytes = size();
    std::uint64_t& slot = live_[(state_ >> 32) * live_.size() >> 32];
    const prof::Address old = slot;
    const prof::Address fresh = slot = spare_;
    spare_ = shape_.never_reuses ? spare_ + kSlotBytes : old.number();
    if (shape_.in_c) {
      prof_allocator_freed(pool_.handle(), old.pointer());
      prof_allocator_allocated(pool_.handle(), fresh.pointer(), bytes);
      return;
    }
    pool_.freed(old);
    if (shape_.has_details) {
      pool_.allocated(fresh, bytes, {.requested_bytes = bytes - 8, .stream = 7});
    } else {
      pool_.allocated(fresh, bytes);
    }
  }

 private:
  std::uint64_t size() {
    state_ = state_ * 6364136223846793005 + 1442695040888963407;
    return 64 * (1 + (state_ >> 20) % 64);
  }

  const prof::Allocator& pool_;
  Shape shape_;
  std::vector<std::uint64_t> live_;
  std::uint64_t spare_;
  std::uint64_t state_ = 1;
};

// `count` includes the blocks that it starts with.
double run_job(const prof::Allocator& pool, const Shape& shape, std::int64_t count) {
  constexpr std::int64_t kOperators = 1000;
  constexpr std::int64_t kEach = 10;
  constexpr std::uint64_t kBase = std::uint64_t{1} << 40;
  Churn churn(pool, shape, kBase);
  std::uint64_t leaked = kBase + (shape.live + 1) * kSlotBytes;
  const std::int64_t steps = (count - static_cast<std::int64_t>(shape.live)) / kOperators / kEach;
  const double ns = bench::ns_per_call(steps, [&](std::int64_t) {
    for (std::int64_t op = 0; op < kOperators; ++op) {
      const prof::Scope scope(op % 2 == 0 ? "matmul" : "softmax");
      for (std::int64_t call = 0; call < kEach; ++call) churn(call);
    }
    {
      PROF_SCOPE("log");
      pool.allocated(std::exchange(leaked, leaked + kSlotBytes), kSlotBytes);
    }
    prof::step();
  });
  if (prof::enabled()) pool.out_of_memory(shape.live * kSlotBytes * 5 / 4);
  return ns / kOperators / kEach;
}

double run(const Shape& shape, std::int64_t count) {
  const prof::Allocator pool("pool");
  if (shape.is_a_job) return run_job(pool, shape, count);
  std::vector<double> times(static_cast<std::size_t>(shape.threads));
  {
    std::vector<std::jthread> threads;
    threads.reserve(times.size());
    for (std::size_t thread = 0; thread < times.size(); ++thread) {
      threads.emplace_back([&, thread] {
        times[thread] =
            bench::ns_per_call(count / shape.threads, Churn(pool, shape, (thread + 1) << 44));
      });
    }
  }
  return std::accumulate(times.begin(), times.end(), 0.0) / shape.threads;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, Shape> shapes{{"thousand", {}},
                                            {"c", {.in_c = true}},
                                            {"details", {.has_details = true}},
                                            {"fresh", {.never_reuses = true}},
                                            {"million", {.live = 1'000'000}},
                                            {"threads", {.threads = 2}},
                                            {"job", {.live = 1'000'000, .is_a_job = true}}};
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  std::cout << run(shapes.at(arguments.at(0)), std::stoll(arguments.at(1))) << "\n";
} catch (const std::exception&) {
  std::cerr << "usage: bench-memory WORKLOAD COUNT\n";
  return 2;
}
