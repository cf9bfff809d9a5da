#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "collector/tree/trace_builder.hpp"

namespace prof::drain {

struct KeepLast {
  std::uint64_t bytes = 0;        // 0 keeps everything
  std::int64_t slow_step_ns = 0;  // a longer step is a trigger; 0 for none
  std::uint32_t max_windows = 10;

  // Throws an Error that says what makes no sense.
  void check() const;
};

// Saves the time around each trigger, as a copy of a trace that keeps only its end.
class FlightRecorder {
 public:
  FlightRecorder(tree::TraceBuilder& builder, const std::filesystem::path& path,
                 const KeepLast& options);

  // Whether a trigger has waited long enough for what follows it. Those that come meanwhile are in
  // its window.
  bool is_due(std::int64_t now);
  // Right after a commit. Returns what became of it, which is also a warning in the trace.
  std::string save(const std::function<void()>& pause);

 private:
  tree::TraceBuilder& builder_;
  std::filesystem::path path_;
  KeepLast options_;
  std::optional<tree::TraceBuilder::Trigger> waiting_;
  std::int64_t bytes_at_trigger_ = 0;
  std::uint32_t windows_ = 0;
};

}  // namespace prof::drain
