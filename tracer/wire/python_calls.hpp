// What the agent in a Python program asks of the recorder.
#pragma once

#include <prof/detail/abi.h>

#include <cstdint>
#include <string_view>

#include "tracer/wire/device_calls.hpp"

namespace prof::wire {

// `prof run` sets this for the agent: 1 under --python-calls, and otherwise 0.
constexpr const char* kPythonCallsVariable = "PROF_PYTHON_CALLS";

// A Python frame is a hash of its file, function and line, with this bit.
constexpr std::uint64_t kPythonFrame = std::uint64_t{1} << 63;

// All that many spans share. It is sent once, and each of them is then a plain begin.
struct Description {
  std::string_view name;
  prof_kind kind;
  std::string_view args{};  // the members of a JSON object
  bool is_located = false;  // by the Python stack that its thread sent last
};
using Describe = Description (*)(const void* context);

// In an Autograd record.
constexpr std::uint64_t kNoSequence = UINT64_MAX;
constexpr std::uint64_t kIsBackward = 1;  // it runs a node, and did not make one
constexpr std::uint64_t kIsInPhase = 2;   // and so its time is that of a forward or backward pass

}  // namespace prof::wire

extern "C" {
// `hash` stands for all that `describe` would say. That is called only if the thread has not sent
// it, and cannot record.
PROF_DETAIL_API prof_token prof_detail_described_scope(std::uint64_t hash,
                                                       prof::wire::Describe describe,
                                                       const void* context);
PROF_DETAIL_API prof_token prof_detail_described_range(std::uint64_t hash,
                                                       prof::wire::Describe describe,
                                                       const void* context);
// `frames` go on from the first `kept` of the thread's last ones. Returns false if it was dropped.
PROF_DETAIL_API bool prof_detail_python_stack(std::size_t kept, const std::uint64_t* frames,
                                              std::size_t count);
// For the innermost scope, just before its end.
PROF_DETAIL_API void prof_detail_autograd(prof_token token, std::uint64_t sequence,
                                          std::uint64_t flags);
// As prof_record_step(), unless the program marks its own.
PROF_DETAIL_API void prof_detail_implied_step();
// They count again, for a new recording, unless `prof run` has the whole process.
PROF_DETAIL_API void prof_detail_forget_step_source();
}
