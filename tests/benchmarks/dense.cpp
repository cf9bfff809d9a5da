// bench-dense FILE TRACKS SPANS: writes a trace whose tracks are all busy all the time, as they
// would be with a core each. Spans are three deep, with random names and lengths.
#include <iostream>
#include <random>

#include "collector/store/new_trace.hpp"
#include "collector/tree/trace_builder.hpp"

namespace {

using namespace prof;

struct Thread {
  tree::TrackBuilder* track = nullptr;
  std::int64_t now = 0;
  std::uint64_t token = 0;
};

class Workload {
 public:
  explicit Workload(tree::TraceBuilder& builder) {
    for (std::size_t index = 0; index < names_.size(); ++index)
      names_[index] = builder.intern("aten::operator_" + std::to_string(index), Kind::Operator);
  }

  // Returns how many spans that made.
  std::int64_t add_span(Thread& thread, int levels) {
    const std::uint64_t bits = random_();
    thread.track->begin(names_[bits % names_.size()],
                        thread.now += static_cast<std::int64_t>(bits >> 8 & 63), ++thread.token);
    std::int64_t spans = 1;
    for (std::uint64_t child = 0; levels > 1 && child <= (bits >> 16 & 3); ++child)
      spans += add_span(thread, levels - 1);
    const bool is_rare = (bits >> 44) == 0;
    thread.track->end_innermost(thread.now +=
                                static_cast<std::int64_t>(bits >> 24 & (is_rare ? 0xfffff : 511)));
    return spans;
  }

 private:
  std::array<store::NameId, 200> names_{};
  std::mt19937_64 random_{1};
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) return 2;
  store::NewTrace(argv[1], false, true).keep();
  tree::TraceBuilder builder(argv[1], argv[1], store::WriteMode::Batch);
  const ProcessId process = builder.add_process({.pid = 1, .name = "dense", .command = "dense"}).id;
  std::vector<Thread> threads(std::stoul(argv[2]));
  for (int index = 0; Thread& thread : threads)
    thread.track =
        &builder.add_track({.process = process, .name = "worker " + std::to_string(index++)});
  Workload workload(builder);
  constexpr std::int64_t kTurnNs = 20'000;
  for (std::int64_t rest = std::stoll(argv[3]), until = kTurnNs; rest > 0; until += kTurnNs) {
    for (Thread& thread : threads) {
      while (thread.now < until && rest > 0) rest -= workload.add_span(thread, 3);
    }
  }
  builder.close(std::ranges::max(threads, {}, &Thread::now).now);
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
