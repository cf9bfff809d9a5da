// The problems that the doctor knows, and how it words them.
#pragma once

#include <array>
#include <string>

#include "collector/doctor/tally.hpp"

namespace prof::doctor {

enum class Problem : std::uint8_t {
  LaunchBound,
  ShortKernels,
  HostWork,
  BlockingSync,
  PageableCopies,
  TinyCopies,
  PageMigration,
  ExposedTransfers,
  ExposedCommunication,
  StreamWait,
  GraphGaps,
  DataLoader,
  DeviceAllocation,
  LowOccupancy,
  Recompilation,
  GarbageCollection,
  StartUp,
  ProfilerOverhead,
  UnexplainedIdle,
  SlowSteps,
  Straggler,
  MemoryGrowth,
};
constexpr std::size_t kProblemCount = static_cast<std::size_t>(Problem::MemoryGrowth) + 1;

std::string_view id_of(Problem problem);
// With its id, title and advice.
Finding finding_of(Problem problem, std::int64_t cost_ns, std::string evidence);
// Whether it is worth a reader's time, in a run this long.
bool matters(Problem problem, std::int64_t cost_ns, std::int64_t run_ns);
double share_in(std::int64_t cost_ns, std::int64_t run_ns);
// As in "a (1.00 ms), b (500 us)", of the first few.
std::string list_of(const std::vector<Culprit>& culprits);

constexpr std::size_t kCulpritsOfAFinding = 3;

// What each problem cost one device, or one process that has none.
class Costs {
 public:
  // Only what is inside `counted` is charged.
  explicit Costs(TimeRange counted) : counted_(counted) {}

  void charge(Problem problem, const Blame& blame, TimeRange range, double share = 1);
  // More evidence, as a sentence.
  void note(Problem problem, std::string text) { notes_[index_of(problem)] = std::move(text); }
  Tally& operator[](Problem problem) { return tallies_[index_of(problem)]; }

  std::vector<Finding> findings(Context& context, std::int64_t run_ns);

 private:
  static std::size_t index_of(Problem problem) { return static_cast<std::size_t>(problem); }

  TimeRange counted_;
  std::array<Tally, kProblemCount> tallies_;
  std::array<std::string, kProblemCount> notes_;
};

}  // namespace prof::doctor
