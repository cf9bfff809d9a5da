#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>

#include "collector/drain/pool_reader.hpp"
#include "collector/drain/trace_clock.hpp"
#include "collector/tree/trace_builder.hpp"

namespace prof::drain {

// Drains pools into a trace, and commits it often enough that a kill loses under a second.
// `prof run` and Profiler each call drain() in a loop.
class Recording {
 public:
  // `path` is an empty trace.
  Recording(const std::filesystem::path& path, store::WriteMode mode, TraceClock clock);

  tree::TraceBuilder& builder() { return builder_; }
  [[nodiscard]] const TraceClock& clock() const { return clock_; }

  symbols::Symbolizer& symbolizer() { return stacks_.symbolizer; }
  // The mean bytes between samples of the heap, for the pools to come.
  void set_heap_sampling(std::uint64_t bytes) { heap_sample_bytes_ = bytes; }
  // For a run that started paused.
  [[nodiscard]] bool was_recording(ProcessId process, std::int64_t time) const;

  // An earlier pool of the process is read to its end: exec has replaced it.
  void attach(ProcessId process, const PoolSource& source, std::int64_t time);
  // Reads the rest of the process's pool, if it has one. Its open spans last until `time`.
  void detach(ProcessId process, std::int64_t time);

  // Returns how long the caller may rest before the next call.
  std::chrono::microseconds drain();
  void commit();
  // Ends the trace now.
  void close();

 private:
  void close_pool(ProcessId process, std::int64_t time);
  void beat();
  void keep_alive();

  TraceClock clock_;
  tree::TraceBuilder builder_;
  LaunchTable launches_;
  Stacks stacks_{.symbolizer = {builder_, [this] { beat(); }}};
  std::uint64_t heap_sample_bytes_ = 0;
  std::map<ProcessId, HeapAllocators> heaps_;
  std::map<ProcessId, PoolReader> pools_;
  std::chrono::microseconds rest_{};
  std::int64_t next_beat_ns_ = 0;
  std::int64_t next_commit_ns_ = 0;
  std::int64_t next_commit_bytes_ = 0;
};

}  // namespace prof::drain
