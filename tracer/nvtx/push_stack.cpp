#include "tracer/nvtx/push_stack.hpp"

#include <pthread.h>

#include <optional>
#include <utility>

namespace prof::nvtx {
namespace {

// A plain pointer, since thread-local and static destructors still pop.
__thread PushStack* this_thread __attribute__((tls_model("initial-exec")));

[[gnu::noinline]] PushStack& create_stack() {
  static const std::optional<pthread_key_t> exit_key = [] {
    pthread_key_t key{};
    const auto on_exit = [](void*) { delete std::exchange(this_thread, nullptr); };
    return pthread_key_create(&key, on_exit) == 0 ? std::optional(key) : std::nullopt;
  }();
  this_thread = new PushStack;
  if (exit_key) pthread_setspecific(*exit_key, this_thread);
  return *this_thread;
}

}  // namespace

PushStack& PushStack::of_this_thread() {
  return this_thread != nullptr ? *this_thread : create_stack();
}

}  // namespace prof::nvtx
