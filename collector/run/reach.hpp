#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "collector/run/run.hpp"
#include "collector/tree/trace_builder.hpp"

namespace prof::run {

// Warns, once for each, of the static and setuid programs and the Pythons that a run cannot fully
// record.
class ReachCheck {
 public:
  ReachCheck() = default;
  ReachCheck(const RunOptions& options, bool uses_timer)
      : wants_heap_(options.heap.has_value()),
        wants_samples_(options.sample_hz != 0U),
        uses_timer_(uses_timer) {}

  void check_command(const std::string& command, tree::TraceBuilder& builder);
  void check_process(const Process& process, tree::TraceBuilder& builder);

 private:
  void check(const std::filesystem::path& program, tree::TraceBuilder& builder);

  bool wants_heap_ = false;
  bool wants_samples_ = false;
  bool uses_timer_ = false;
  std::set<std::filesystem::path> warned_of_;
};

}  // namespace prof::run
