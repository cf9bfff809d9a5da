#pragma once

#include <optional>
#include <random>
#include <vector>

#include "collector/tree/trace_builder.hpp"
#include "tests/support/spans.hpp"
#include "tests/support/temp_folder.hpp"

namespace prof::test {

// A trace with one process, for a test to fill.
class TestTrace {
 public:
  TestTrace();

  [[nodiscard]] std::filesystem::path path() const { return folder / "test.profdb"; }
  tree::TraceBuilder& builder() { return *builder_; }
  tree::TrackBuilder& add_track(TrackKind kind = TrackKind::Thread);
  Trace close(std::int64_t time);

  TempFolder folder;

 private:
  std::unique_ptr<tree::TraceBuilder> builder_;
  ProcessId process_{};
};

// Random nested spans on three tracks, beside a plain list of what the trace should then hold. Many
// have no length and many share a time. Some have arguments.
class RandomTrace : public TestTrace {
 public:
  explicit RandomTrace(unsigned seed);

  void add_events(int count);
  [[nodiscard]] std::int64_t now() const { return now_; }
  std::int64_t pick(std::int64_t below) {
    return std::uniform_int_distribution<std::int64_t>(0, below - 1)(random_);
  }
  TimeRange pick_range();

  // With those that are open lasting until now. Ids are positions, from 1.
  [[nodiscard]] std::vector<PlainSpan> expected() const;

 private:
  struct Thread {
    tree::TrackBuilder* track;
    std::vector<std::size_t> open{};
  };

  std::mt19937 random_;
  std::vector<Thread> threads_;
  std::vector<PlainSpan> spans_;
  std::int64_t now_ = 0;
};

// Nested and recursive scopes launch work on two streams, which arrives shuffled.
Trace random_device_trace(TestTrace& test);

// Plain code for what Trace::window() does.
std::vector<PlainSpan> clipped(const std::vector<PlainSpan>& spans, TimeRange range);

// Each span with its parent, as sorted lines: ids play no part.
std::vector<std::string> canonical(const std::vector<PlainSpan>& spans);

}  // namespace prof::test
