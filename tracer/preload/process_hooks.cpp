// The calls by which a process enters a sandbox, or makes a child with no fork handlers.
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdarg>
#include <cstdlib>

#include "tracer/preload/preload.hpp"
#include "tracer/preload/seccomp_filter.hpp"
#include "tracer/recorder/own_stack.hpp"
#include "tracer/wire/device_calls.hpp"
#include "tracer/wire/handshake.hpp"
#include "tracer/wire/stack_calls.hpp"

namespace prof::preload {
namespace {

constinit Next<long(long, ...)> next_syscall{"syscall"};
constinit Next<int(int, ...)> next_prctl{"prctl"};
constinit Next<int(int (*)(void*), void*, int, void*, ...)> next_clone{"clone"};
constinit Next<pid_t()> next_fork{"_Fork"};

[[gnu::constructor]] void find_hidden() {
  const recorder::Guest guest;
  // A lookup that succeeds comes last, and clears the error of one that failed.
  [](auto&... each) { (each.find(), ...); }(next_fork, next_clone, next_prctl, next_syscall);
}

// As libc does, it takes them whether or not they were passed.
template <std::size_t kCount>
std::array<unsigned long, kCount> take_words(va_list list) {
  std::array<unsigned long, kCount> words{};
  for (unsigned long& word : words) word = va_arg(list, unsigned long);
  return words;
}

// Libraries pass a bad address to see whether the kernel has filters.
bool is_harmful_filter(std::uint64_t address) {
  if (!recorder::is_readable(address)) return false;
  const auto& filter = *reinterpret_cast<const sock_fprog*>(address);  // NOLINT(*-int-to-ptr)
  return recorder::is_readable(reinterpret_cast<std::uintptr_t>(filter.filter)) &&
         forbids_recording({filter.filter, filter.len});
}

[[gnu::noinline]] void stop_if(bool would_be_killed) {
  if (!would_be_killed) return;
  const recorder::Guest guest;
  if (prof_detail_is_attached()) {
    warn_of_program(
        "entered a seccomp sandbox that forbids recording, so its heap, scopes and timer samples "
        "end there, and blocks that it freed later look like leaks");
  }
  stop();
  prof_detail_leave_run();
  // The filter outlasts an exec.
  if (char* const invitation = std::getenv(wire::kCollectorVariable)) *invitation = '\0';
}

void before_prctl(unsigned long option, unsigned long mode, unsigned long filter) {
  if (static_cast<int>(option) != PR_SET_SECCOMP) return;
  const auto kind = static_cast<unsigned>(mode);
  stop_if(kind == SECCOMP_MODE_STRICT ||
          (kind == SECCOMP_MODE_FILTER && is_harmful_filter(filter)));
}

void before_seccomp(unsigned operation, unsigned flags, unsigned long filter) {
  stop_if((operation == SECCOMP_SET_MODE_STRICT && flags == 0) ||
          (operation == SECCOMP_SET_MODE_FILTER && is_harmful_filter(filter)));
}

// Any call has the recorder notice that it is in a child. Scopes are written with no call.
void leave_parent() { prof_detail_epoch(); }

bool may_fork(long number) {
#if defined(SYS_fork)
  if (number == SYS_fork) return true;
#endif
  return number == SYS_clone || number == SYS_clone3;
}

struct Child {
  int (*routine)(void*);
  void* argument;
};

int run_child(void* child) {
  leave_parent();
  return static_cast<Child*>(child)->routine(static_cast<Child*>(child)->argument);
}

}  // namespace
}  // namespace prof::preload

using namespace prof::preload;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

PROF_HOOK int prctl(int option, ...) noexcept {
  va_list rest;
  va_start(rest, option);
  const auto [a, b, c, d] = take_words<4>(rest);
  va_end(rest);
  before_prctl(static_cast<unsigned>(option), a, b);
  return next_prctl(option, a, b, c, d);
}

PROF_HOOK long syscall(long number, ...) noexcept {
  va_list rest;
  va_start(rest, number);
  const auto [a, b, c, d, e, f] = take_words<6>(rest);
  va_end(rest);
  if (number == SYS_prctl) before_prctl(a, b, c);
  if (number == SYS_seccomp) before_seccomp(static_cast<unsigned>(a), static_cast<unsigned>(b), c);
  const long result = next_syscall(number, a, b, c, d, e, f);
  if (result == 0 && may_fork(number)) leave_parent();
  return result;
}

PROF_HOOK int clone(int (*routine)(void*), void* stack, int flags, void* argument, ...) noexcept {
  va_list rest;
  va_start(rest, argument);
  const auto [a, b, c] = take_words<3>(rest);
  va_end(rest);
  if (routine == nullptr || (flags & (CLONE_VM | CLONE_SETTLS)) != 0)
    return next_clone(routine, stack, flags, argument, a, b, c);
  Child child{routine, argument};
  return next_clone(run_child, stack, flags, &child, a, b, c);
}

#if __GLIBC_PREREQ(2, 34)
PROF_HOOK pid_t _Fork() noexcept {
  const pid_t pid = next_fork();
  if (pid == 0) leave_parent();
  return pid;
}
#endif
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
