// The words that the command line and the viewer both use. None of it is made safe to print.
#pragma once

#include <prof/executor.hpp>
#include <prof/memory_report.hpp>
#include <prof/query.hpp>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace prof::phrases {

struct Fact {
  std::string label;
  std::string text;
};

std::string size_of_file(const std::filesystem::path& path);
std::string hex(std::uint64_t address);
// "+1.50 MiB".
std::string rate_text(double bytes);
// A blob in hexadecimal.
std::string to_text(const Query::Value& value);

// "exit 0", "SIGKILL", "running".
std::string describe_end(const Process& process);
// "forward", or "forward (1 unfinished)".
std::string marked_name(const std::string& name, std::int64_t calls, std::int64_t unfinished);

std::string explain_no_samples(const std::string& problem);

// What a reader of any report has to know: warnings, losses, unfinished spans, stalls, and CPU time
// with no samples.
std::vector<std::string> caveats_of(const Trace& trace);
// The file, the run and the caveats.
std::vector<Fact> facts_of(const Trace& trace);
// The request, what was free, and the verdict.
std::vector<Fact> facts_of(const AllocatorInfo& allocator, const MemoryFailure& failure);
// "Already tried: ...", or nothing.
std::string attempts_of(const MemoryFailure& failure);
// For a failure that none of the allocator's remedies would have helped, where to look instead.
std::string last_resort_for(const MemoryFailure& failure);

// Names allocators, with their process where allocators of several are in the trace.
class Titles {
 public:
  explicit Titles(const Trace& trace);
  [[nodiscard]] std::string of(const AllocatorInfo& allocator) const {
    return allocator.label() + in(allocator.process);
  }
  // As in " in train (pid 71, rank 1)", or nothing.
  [[nodiscard]] std::string in(ProcessId process) const;

 private:
  std::map<ProcessId, std::string> processes_;
};

// As in "300 steps of 2.10 ms on average, 630 ms in all".
std::string describe_steps(const StepAccount& account);
constexpr std::string_view kHowToReadAccounts =
    "Total adds up the threads. Normalised gives each instant to one class, so it adds up to the "
    "steps.";
constexpr std::string_view kNoAccounts =
    "There are no steps here, and no scopes of an executor's kinds.";

}  // namespace prof::phrases
