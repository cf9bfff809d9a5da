#include "memstats/hooks/sole_user.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>

namespace prof::memstats {
namespace {

constinit std::atomic<bool> has_barrier = false;

bool membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

void nap(long ns) {
  timespec rest{.tv_sec = 0, .tv_nsec = ns};
  while (nanosleep(&rest, &rest) != 0 && errno == EINTR) {
  }
}

}  // namespace

void SoleUser::prepare() {
  const recorder::Guest guest;
  has_barrier = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

void SoleUser::reset() {
  taking_over_.unlock();
  for (Turn& turn : is_inside_) leave(turn);
  user_ = kNobody;
}

void SoleUser::take_over() {
  const recorder::Guest guest;
  const std::scoped_lock lock(taking_over_);
  const std::uintptr_t user = user_;
  if (user == kShared) return;
  std::uintptr_t turn = 0;
  if (user != kNobody) {
    user_ = kNobody;
    // If a sandbox has forbidden it since, waiting lets the other core's stores land too.
    if (!membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) nap(10'000'000);
    while (is_inside_[user % kTurns].load(std::memory_order_acquire)) nap(20'000);
    turn = user % kTurns + 1;
  }
  user_ = turn < kTurns && has_barrier ? this_thread() * kTurns + turn : kShared;
}

}  // namespace prof::memstats
