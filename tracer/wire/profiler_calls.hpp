// What a Profiler asks of libprof-devices.
#pragma once

#include <prof/detail/abi.h>

#include <cstdint>

extern "C" {
// While the program is being loaded, since OpenCL takes a layer only before its first call.
PROF_DETAIL_API void prof_detail_expect_profiler();
// Readies the built-in plug-ins and the loaded ones. They start with a recording that wants them.
PROF_DETAIL_API void prof_detail_prepare_devices();
// Waits for their work, and stops them unless `prof run` traces too. Returns how much of it will
// come too late without being counted.
PROF_DETAIL_API std::uint64_t prof_detail_stop_devices(std::uint64_t timeout_ns);
}
