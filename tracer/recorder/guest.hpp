#pragma once

#include <pthread.h>

#include <cerrno>

namespace prof::recorder {

// Held around system calls, so that the program sees neither a new errno nor a new
// cancellation point.
class Guest {
 public:
  Guest() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_); }
  ~Guest() {
    pthread_setcancelstate(cancel_state_, nullptr);
    errno = errno_;
  }
  Guest(const Guest&) = delete;
  Guest& operator=(const Guest&) = delete;

 private:
  int errno_ = errno;
  int cancel_state_ = 0;
};

}  // namespace prof::recorder
