#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>

#include "collector/drain/flight_recorder.hpp"
#include "collector/drain/pool_reader.hpp"
#include "collector/drain/trace_clock.hpp"
#include "collector/tree/trace_builder.hpp"

namespace prof::drain {

// Drains pools into a trace, and commits it often enough that a kill loses under a second.
// `prof run` and Profiler each call drain() in a loop.
class Recording {
 public:
  // `path` is an empty trace.
  Recording(const std::filesystem::path& path, store::WriteMode mode, TraceClock clock,
            const KeepLast& keep_last);

  tree::TraceBuilder& builder() { return builder_; }
  [[nodiscard]] const TraceClock& clock() const { return clock_; }

  symbols::Symbolizer& symbolizer() { return stacks_.symbolizer; }
  // The mean bytes between samples of the heap, for the pools to come.
  void set_heap_sampling(std::uint64_t bytes) { heap_sample_bytes_ = bytes; }

  void start_paused() { recorded_ = RecordedTimes(true); }
  // Pauses or resumes every process, and those to come.
  void switch_to(bool is_on);
  // The first process of a run.
  void set_command(ProcessId process) { command_ = process; }
  // The processes that take no steps are then recorded while any that does is.
  void follow_steps() { follows_steps_ = true; }
  [[nodiscard]] bool is_on() const { return recorded_.is_on(); }
  // Of any process. Empty if none has been yet.
  [[nodiscard]] std::optional<std::int64_t> first_recorded_at() const { return first_recorded_at_; }
  [[nodiscard]] bool was_recording(ProcessId process, std::int64_t time) const;

  // Saves the end of the trace now, and returns what became of it. Empty if no window can be saved.
  std::optional<std::string> save_window(const std::string& reason);

  // An earlier pool of the process is read to its end: exec has replaced it.
  void attach(ProcessId process, PoolSource source, std::int64_t time);
  // Reads the rest of the process's pool, if it has one. Its open spans last until `time`.
  void detach(ProcessId process, std::int64_t time);

  // Returns how long the caller may rest before the next call.
  std::chrono::microseconds drain();
  void commit();
  // Ends the trace now.
  void close();

 private:
  std::size_t drain(PoolReader& pool);
  void close_pool(ProcessId process, std::int64_t time);
  void beat();
  void keep_alive();
  void note_first_recorded(const RecordedTimes& times);
  void follow_stepping_processes();
  std::optional<std::string> save_window_if_due(std::int64_t now);

  TraceClock clock_;
  tree::TraceBuilder builder_;
  std::int64_t slow_step_ns_;
  std::optional<FlightRecorder> flight_recorder_;
  RecordedTimes recorded_{false};
  std::optional<std::int64_t> first_recorded_at_;
  bool follows_steps_ = false;
  std::optional<ProcessId> command_;
  std::int64_t settled_ns_ = 0;  // every pool has been read up to here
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
