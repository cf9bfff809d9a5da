#pragma once

#include <pthread.h>

#include <new>

namespace prof::python {

// The calling thread's own State, or null if there is no memory for it. Unlike a thread_local, it
// is still there for what runs in other threads' and the process's destructors.
template <class State>
State* per_thread() {
  static __thread State* state __attribute__((tls_model("initial-exec")));
  if (state != nullptr) [[likely]]
    return state;
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, [](void* ended) {
      state = nullptr;
      delete static_cast<State*>(ended);
    });
    return made;
  }();
  state = new (std::nothrow) State;
  pthread_setspecific(key, state);
  return state;
}

}  // namespace prof::python
