#include "tracer/recorder/mirror.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "tracer/recorder/guest.hpp"
#include "tracer/recorder/process_recorder.hpp"
#include "tracer/wire/device_calls.hpp"

namespace prof::recorder::mirror {
namespace {

constinit std::atomic<void (*)(const char*)> push_there;
// It stays, for the scopes that are open when mirroring ends.
constinit std::atomic<void (*)()> pop_there;
constinit std::atomic<prof_level> deepest;
__thread unsigned open_scopes __attribute__((tls_model("initial-exec")));

}  // namespace

prof_token push(std::string_view name, prof_level level) {
  const auto function = push_there.load(std::memory_order_acquire);
  if (function == nullptr || level > deepest.load(std::memory_order_relaxed)) return 0;
  std::array<char, 512> text;
  *std::copy_n(name.data(), std::min(name.size(), text.size() - 1), text.data()) = '\0';
  const Guest guest;
  function(text.data());
  ++open_scopes;
  return kMark;
}

void pop() {
  if (open_scopes == 0) return;  // It began on another thread.
  --open_scopes;
  const Guest guest;
  pop_there.load(std::memory_order_relaxed)();
}

}  // namespace prof::recorder::mirror

PROF_DETAIL_API void prof_detail_mirror(void (*push)(const char*), void (*pop)(),
                                        prof_level level) {
  namespace mirror = prof::recorder::mirror;
  if (push != nullptr) mirror::pop_there = pop;
  mirror::deepest = level;
  mirror::push_there = push;
  prof::recorder::process.set_mirrored(push != nullptr);
}
