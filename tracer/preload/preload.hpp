// What libprof-heap and libprof-timer share.
#pragma once

#include <dlfcn.h>

#include <atomic>

#define PROF_HOOK __attribute__((visibility("default")))

namespace prof::preload {

// A definition that ours hides. dlsym() takes the loader's lock and clears dlerror(), so each is
// found when the library is loaded, if no earlier constructor has needed it.
template <class Function>
struct Next {
  const char* name;
  std::atomic<Function*> function = nullptr;

  Function* find() {
    if (function == nullptr) function = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
    return function;
  }
  template <class... Arguments>
  auto operator()(Arguments... arguments) {
    return find()(arguments...);
  }
};

// Adds a warning to the trace, with the program's name before the text.
void warn_of_program(const char* text);

// Each library defines this. From then on it makes no system call and reads no clock.
void stop();

}  // namespace prof::preload
