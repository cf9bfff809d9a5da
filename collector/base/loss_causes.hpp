// The `cause` of a Loss.
#pragma once

#include <string_view>

namespace prof::cause {

constexpr std::string_view kBufferFull = "buffer_full";
constexpr std::string_view kBufferDamaged = "buffer_damaged";
constexpr std::string_view kUnmatchedEnd = "unmatched_end";
constexpr std::string_view kTooDeep = "too_deep";
constexpr std::string_view kTooManyOpen = "too_many_open";
constexpr std::string_view kTextCut = "text_cut";
constexpr std::string_view kTooManyArgs = "too_many_args";
constexpr std::string_view kDeviceDropped = "device_dropped";
constexpr std::string_view kDeviceUnfinished = "device_unfinished";
constexpr std::string_view kDeviceTime = "device_time";
constexpr std::string_view kSamplesDropped = "samples_dropped";

constexpr std::string_view explain(std::string_view cause) {
  if (cause == kBufferFull) return "the program's event buffer was full, and was not being emptied";
  if (cause == kBufferDamaged)
    return "the program overwrote its event buffer; each may stand for many";
  if (cause == kUnmatchedEnd) return "an end had no begin";
  if (cause == kTooDeep) return "scopes were nested more than 65,000 deep";
  if (cause == kTooManyOpen) return "more than 100,000 ranges were open at once";
  if (cause == kTextCut) return "the rest of a name or value was cut off at 256 KiB";
  if (cause == kTooManyArgs) return "a span had more than 1,024 arguments, or 2 MiB of them";
  if (cause == kDeviceDropped) return "a device's tracing ran out of buffers";
  if (cause == kDeviceUnfinished)
    return "device work failed, or was not done when its process exited or a Profiler stopped";
  if (cause == kDeviceTime)
    return "device work came with no time or an impossible one, as it does if it is not done when "
           "the recording ends";
  if (cause == kSamplesDropped)
    return "CPU samples came faster than they were read, or their signal was blocked";
  return cause;
}

}  // namespace prof::cause
