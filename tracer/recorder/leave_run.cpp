#include "tracer/recorder/process_recorder.hpp"
#include "tracer/wire/stack_calls.hpp"

PROF_DETAIL_API void prof_detail_leave_run() {
  prof::recorder::process.detach(prof::wire::Reader::Run);
  // Strict seccomp forbids the cycle counter, which the end of an open scope would read.
  prof_detail_thread.inline_capacity = 0;
}
