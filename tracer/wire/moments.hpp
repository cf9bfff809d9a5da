// How prof's libraries in a program learn that a recording begins or ends.
#pragma once

#include <prof/detail/abi.h>

#include <cstdint>

namespace prof::wire {

enum class Moment : std::uint8_t {
  Start,     // a reader is new, or a pause has ended
  LastCall,  // a Profiler is about to leave, or the program to pause
};

}  // namespace prof::wire

extern "C" {
// For the life of the process. It is called on a thread of the program that holds no lock of ours.
PROF_DETAIL_API void prof_detail_listen(void (*listener)(prof::wire::Moment));
// It may wait for the readers, so their threads must not call it.
PROF_DETAIL_API void prof_detail_announce(prof::wire::Moment moment);
// Whether a collector is attached, though it may be paused.
PROF_DETAIL_API bool prof_detail_is_attached();
// What `prof run` records when it is not paused. 0 where there is none.
PROF_DETAIL_API std::uint32_t prof_detail_run_switches();
// Changes when the reader may know nothing of what was sent before, as after a fork.
PROF_DETAIL_API std::uint32_t prof_detail_generation();
}
