// A program that profiles itself, with no `prof run`, and reads the result.
#include <prof/prof.hpp>
#include <prof/profiler.hpp>
#include <prof/summary.hpp>

#include <algorithm>
#include <iostream>
#include <numeric>
#include <random>
#include <vector>

namespace {

void shuffle_and_sort(std::vector<int>& numbers, std::mt19937& random) {
  PROF_SCOPE("round");
  {
    PROF_SCOPE("shuffle");
    std::ranges::shuffle(numbers, random);
  }
  PROF_SCOPE("sort");
  std::ranges::sort(numbers);
}

}  // namespace

int main() try {
  std::vector<int> numbers(100'000);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::mt19937 random(std::random_device{}());

  prof::Profiler profiler;
  profiler.start();
  for (int round = 0; round < 10; ++round) shuffle_and_sort(numbers, random);
  const prof::Trace trace = profiler.stop();

  for (const prof::SummaryRow& row : prof::summarize(trace).rows) {
    std::cout << row.name << ": " << row.calls << " calls, " << row.mean_ns / 1000 << " us each\n";
  }
  std::cout << "saved in " << trace.path().string() << "\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
