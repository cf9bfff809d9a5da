// Puts the metrics into a recording. Its thread exists only while there are both.
#pragma once

#include "tracer/metrics/metric.hpp"

namespace prof::metrics {

// Neither may be called under the Lock.
void start_sampling();
void sample_again_after_fork();

// Under the Lock, before it is deleted.
void sample_one_last_time(prof_metric& metric);

}  // namespace prof::metrics
