// bench-lttng COUNT: the flat-out workload of bench-record, as LTTng-UST events.
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tests/benchmarks/lttng_events.h"

#include <cstdlib>
#include <iostream>

#include "tests/benchmarks/timing.hpp"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  std::cout << bench::ns_per_call(std::strtoll(argv[1], nullptr, 10), [](std::int64_t) {
    lttng_ust_tracepoint(bench, begin, 1);
    lttng_ust_tracepoint(bench, end);
  }) << "\n";
}
