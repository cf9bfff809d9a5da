#pragma once

#include <sys/types.h>

#include "collector/base/system.hpp"

namespace prof::run {

// The program shares our process group, so a signal to the group has reached it already, while
// one to us alone has to be passed on. A signal does not say which it was. This idle process in
// the same group does: it gets only the first kind.
class SignalWitness {
 public:
  // All signals must be blocked.
  SignalWitness();
  ~SignalWitness();
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool also_got(int signal) const;
  // Somebody else killed it, and the caller has reaped it.
  void note_reaped() { pid_ = -1; }

 private:
  Descriptor socket_;
  pid_t pid_ = -1;
};

}  // namespace prof::run
