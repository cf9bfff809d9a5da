// What libprof-devices and libprof-metrics ask of the recorder. `source` numbers the plug-ins of a
// process.
#pragma once

#include <prof/detail/abi.h>
#include <prof/plugin.h>

#include <cstdint>

#include "tracer/wire/moments.hpp"
#include "tracer/wire/records.hpp"

namespace prof::wire {

// `prof run` lists the plug-ins to start here, one to a line.
constexpr const char* kPluginsVariable = "PROF_PLUGINS";

}  // namespace prof::wire

extern "C" {
PROF_DETAIL_API void prof_detail_metric(const char* name, std::size_t size, double value);
// As prof_record_arg(), but whether or not details are wanted.
PROF_DETAIL_API void prof_detail_call_arg(prof_token call, const prof_arg* arg);
// Scopes up to `level` go to these two as well. Null `push` ends that.
PROF_DETAIL_API void prof_detail_mirror(void (*push)(const char* name), void (*pop)(),
                                        prof_level level);
PROF_DETAIL_API void prof_detail_activity(std::uint32_t source, const prof_activity* activity);
// A record with as many of `fields` as its type has. `text` may be null. Returns false if it was
// dropped.
PROF_DETAIL_API bool prof_detail_device_record(prof::wire::Type type, const std::uint64_t* fields,
                                               const void* text, std::size_t text_size);
}
