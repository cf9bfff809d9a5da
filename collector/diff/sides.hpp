// Reads each run's side of a comparison.
#pragma once

#include "collector/diff/figures.hpp"

namespace prof::diff {

struct Times {
  Figures host;
  Figures device;
  bool has_omitted_paths = false;
};

// With steps that count none, it takes the stored totals.
Times times_of_spans(const Trace& trace, const Steps& steps, SharedPaths& shared,
                     const Progress& progress);
Times times_of_samples(const Trace& trace, SharedPaths& shared, const Progress& progress);

// Host time on such a span is that of others once more, or the profiler's own.
bool is_left_out(Kind kind);

// By label. Of those that several processes have, the one with the highest peak.
std::map<std::string, AllocatorInfo> highest_allocators(const Trace& trace);

struct Peak {
  Figures sites;
  std::int64_t time_ns = 0;
  std::int64_t sequence = 0;
};
Peak peak_of(const Trace& trace, const AllocatorInfo& allocator, const Steps& steps,
             SharedPaths& shared);

// Of the largest process. 0 in a window, since only that of the whole run is known.
Figures resident_peak_of(const Trace& trace);

}  // namespace prof::diff
