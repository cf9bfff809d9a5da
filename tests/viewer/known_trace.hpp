#pragma once

#include <functional>

#include "tests/support/random_trace.hpp"
#include "viewer/model/session.hpp"

namespace prof::test {

constexpr std::int64_t kMs = 1'000'000;
constexpr const char* kMarkupName = "=<b>x</b> & \"y\",\n\033[1m";

// Ten steps of 100 ms. Each has `forward` from 10 to 60 ms, with `matmul` from 20 to 40 (to 55 in
// step 7), whose `launch` at 25 runs `gemm` from 70 to 90. `matmul` also allocates 100 bytes, which
// are freed 50 ms later. Step 3 keeps 10 bytes in the middle of the only segment, so that a request
// fails at 995 ms. A thread stalls at 350 ms, events are lost at 400, and `forever` never ends.
// `gemm` was compiled in the group `fused`, which has its source and a failure.
class KnownTrace : public TestTrace {
 public:
  KnownTrace();

  // Of that name, in order of time.
  [[nodiscard]] SpanRecord span(const std::string& name, int index) const;
};

// Handles events until the condition holds. Returns false after a generous time.
bool wait_until(const std::function<bool()>& condition);
bool wait_for_answers(viewer::Session& session);

}  // namespace prof::test
