// What libprof-devices asks of the recorder. `source` numbers the plug-ins of a process.
#pragma once

#include <prof/detail/abi.h>
#include <prof/plugin.h>

#include <cstdint>

#include "tracer/wire/records.hpp"

namespace prof::wire {

// `prof run` lists the plug-ins to start here, one to a line.
constexpr const char* kPluginsVariable = "PROF_PLUGINS";

}  // namespace prof::wire

extern "C" {
// Whether a collector is attached, though it may be paused.
PROF_DETAIL_API bool prof_detail_is_attached();
// Changes when the reader may know nothing of what was sent before, as after a fork.
PROF_DETAIL_API std::uint32_t prof_detail_generation();
PROF_DETAIL_API void prof_detail_set_recording(bool on);
PROF_DETAIL_API void prof_detail_activity(std::uint32_t source, const prof_activity* activity);
// A record with as many of `fields` as its type has. `text` may be null.
PROF_DETAIL_API void prof_detail_device_record(prof::wire::Type type, const std::uint64_t* fields,
                                               const void* text, std::size_t text_size);
}
