// Where CPU time and memory went, by call stack. Link prof::collector.
//
// Each looks only at the trace's window.
#pragma once

#include <prof/summary.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace prof {

std::int64_t count_samples(const Trace& trace);

struct Sampling {
  std::int64_t period_ns = 0;  // the CPU time that a sample stands for. 0 if none were taken
  std::string problem;         // why none could be
  int unsampled_percent = 0;   // of the whole run's CPU time, where that is more than chance
};
Sampling sampling_of(const Trace& trace);

struct FunctionRow {
  std::string name;
  std::string module;
  std::int64_t self_samples = 0;   // in its own code, with what was inlined there
  std::int64_t total_samples = 0;  // a recursive function counts once
  bool is_inlined = false;         // wherever it was sampled
};

struct SampleSummary : Sampling {
  std::int64_t samples = 0;
  std::int64_t cut_samples = 0;  // whose outermost callers are not known
  std::vector<FunctionRow> rows;
  std::size_t functions = 0;  // before `top`
};

// It sorts by Self, Total or Name, and throws for another key.
SampleSummary summarize_samples(const Trace& trace,
                                const SummaryOptions& options = {.sort = SortKey::Self});

// The sampled stacks of all threads, merged by function. A node's `calls` are its samples, its
// times are the CPU time that those stand for, and its `share` is of all samples.
CallTree sample_tree(const Trace& trace, const TreeOptions& options = {});

// The threads that have any samples, in the whole trace.
std::vector<TrackId> sampled_tracks(const Trace& trace);

// A thread's samples as Trace::zoom() gives spans. Each covers the period before it, and is named
// by its function. Neighbours in one function are one cell, of `count` 1. Cells are clipped, and
// `longest` only tells them apart. It reads every sample in the range.
Zoom zoom_samples(const Trace& trace, TrackId track, TimeRange range, std::int64_t resolution_ns);

struct Sample {
  std::int64_t time_ns = 0;
  std::vector<Frame> stack;  // innermost first
};
// The thread's first sample whose period overlaps the range.
std::optional<Sample> find_sample(const Trace& trace, TrackId track, TimeRange range);

enum class MemoryMeasure : std::uint8_t {
  Peak,       // live at the peak
  Leaked,     // live at the end
  Allocated,  // whether freed or not
};

// An allocator's sites: their scopes, then their functions, then their tags. A node has
// `allocated_bytes`, `allocations` and its `share` of all the bytes. Its times are 0.
CallTree memory_tree(const Trace& trace, AllocatorId allocator, MemoryMeasure measure,
                     const TreeOptions& options = {});

// What one site allocated, whether freed or not.
struct SiteActivity {
  Site site;
  std::uint64_t allocations = 0;
  std::uint64_t bytes = 0;
  std::uint64_t temporary = 0;  // freed before any other block was allocated
};

enum class ActivityKey : std::uint8_t { Allocations, Bytes, Temporary };

struct MemoryActivity {
  SiteActivity all;                 // with no site
  std::size_t site_count = 0;       // before `top`
  std::vector<SiteActivity> sites;  // largest first
};
MemoryActivity memory_activity(const Trace& trace, AllocatorId allocator,
                               ActivityKey sort = ActivityKey::Allocations,
                               std::size_t top = SIZE_MAX);

}  // namespace prof
