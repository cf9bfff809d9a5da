#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "collector/process/proc_files.hpp"
#include "collector/tree/trace_builder.hpp"

namespace prof::process {

// Keeps one process's description up to date, and records its CPU use, memory and I/O as counters.
class ProcessSampler {
 public:
  ProcessSampler(tree::TraceBuilder& builder, Process& process)
      : builder_(builder), process_(process), counted_{.time = process.start_ns}, held_(counted_) {}

  [[nodiscard]] Process& process() const { return process_; }

  // For a process that was running before the recording: what it has used so far does not count.
  void skip_the_past();
  // From the process itself, which may be gone before /proc is read.
  void tell_name(const std::string& name);
  void sample(const Stat& stat, std::int64_t time);
  // Records the rates that are held back.
  void flush() { record_rates(latest_); }
  // The process has exited: its counters go to zero.
  void finish(std::int64_t time);

 private:
  struct Totals {
    std::int64_t time = 0;
    std::int64_t cpu_ns = 0;
    Io io{};
  };

  void identify(const Stat& stat);
  void add_up_io(const Stat& stat);
  void record_rates(const Totals& until);
  void record(const char* counter, std::int64_t time, double value);

  tree::TraceBuilder& builder_;
  Process& process_;
  std::optional<Stat> last_stat_;
  Io last_io_;
  Io last_main_thread_io_;
  bool has_told_its_name_ = false;
  std::int64_t cpu_ns_before_ = 0;
  Totals counted_;  // up to which rates have been recorded
  Totals held_;
  Totals latest_;
};

// How busy the whole machine has been since this was made.
class SystemCpuMeter {
 public:
  void report(tree::TraceBuilder& builder) const;

 private:
  SystemCpu at_start_ = read_system_cpu();
};

}  // namespace prof::process
