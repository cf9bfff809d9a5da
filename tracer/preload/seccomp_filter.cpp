#include "tracer/preload/seccomp_filter.hpp"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace prof::preload {
namespace {

#if defined(__x86_64__)
constexpr std::uint32_t kArchitecture = AUDIT_ARCH_X86_64;
constexpr std::uint32_t kReadLink = SYS_readlink;
#else
constexpr std::uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
constexpr std::uint32_t kReadLink = SYS_readlinkat;
#endif

// Those of the recorder, with a forked child's hello, and of the two libraries.
constexpr auto kCalls = std::to_array<std::uint32_t>(
    {SYS_mmap,         SYS_munmap,       SYS_mprotect,    SYS_madvise,       SYS_futex,
     SYS_kill,         SYS_prctl,        SYS_gettid,      SYS_getpid,        SYS_getppid,
     SYS_geteuid,      SYS_getcwd,       kReadLink,       SYS_clock_gettime, SYS_prlimit64,
     SYS_memfd_create, SYS_ftruncate,    SYS_fcntl,       SYS_close,         SYS_socket,
     SYS_setsockopt,   SYS_getsockopt,   SYS_connect,     SYS_sendmsg,       SYS_rt_sigprocmask,
     SYS_rt_sigaction, SYS_rt_sigreturn, SYS_sigaltstack, SYS_timer_create,  SYS_timer_settime,
     SYS_timer_delete});

// What the filter's accumulator may hold at a step, as bits. With none, the step is not reached.
constexpr unsigned kHoldsCall = 1;
constexpr unsigned kHoldsArchitecture = 2;
constexpr unsigned kHoldsOther = 4;

bool is_harmful(const sock_filter& verdict) {
  const std::uint32_t action = verdict.k & SECCOMP_RET_ACTION_FULL;
  return BPF_RVAL(verdict.code) != BPF_K || action == SECCOMP_RET_KILL_PROCESS ||
         action == SECCOMP_RET_KILL_THREAD || action == SECCOMP_RET_TRAP;
}

// Empty if it can go either way.
std::optional<bool> is_taken(const sock_filter& jump, unsigned held, std::uint32_t call) {
  if (held == kHoldsOther || BPF_SRC(jump.code) != BPF_K) return std::nullopt;
  const std::uint32_t value = held == kHoldsCall ? call : kArchitecture;
  if (BPF_OP(jump.code) == BPF_JEQ) return value == jump.k;
  if (BPF_OP(jump.code) == BPF_JGT) return value > jump.k;
  return BPF_OP(jump.code) == BPF_JGE ? value >= jump.k : (value & jump.k) != 0;
}

unsigned held_after(const sock_filter& step) {
  if (step.code != (BPF_LD | BPF_W | BPF_ABS)) return kHoldsOther;
  if (step.k == offsetof(seccomp_data, nr)) return kHoldsCall;
  return step.k == offsetof(seccomp_data, arch) ? kHoldsArchitecture : kHoldsOther;
}

// Jumps only go forwards, so one pass follows every path.
bool forbids(std::span<const sock_filter> filter, std::uint32_t call) {
  std::array<std::uint8_t, BPF_MAXINSNS> states{kHoldsOther};
  for (std::size_t at = 0; at < std::min(filter.size(), states.size()); ++at) {
    const sock_filter& step = filter[at];
    const auto go_on = [&](std::size_t skipped, unsigned held) {
      if (const std::size_t to = at + 1 + skipped; to < states.size())
        states[to] = static_cast<std::uint8_t>(states[to] | held);
    };
    for (const unsigned held : {kHoldsCall, kHoldsArchitecture, kHoldsOther}) {
      if ((states[at] & held) == 0) continue;
      if (BPF_CLASS(step.code) == BPF_RET) {
        if (is_harmful(step)) return true;
      } else if (BPF_CLASS(step.code) != BPF_JMP) {
        go_on(0, held_after(step));
      } else if (BPF_OP(step.code) == BPF_JA) {
        go_on(step.k, held);
      } else {
        const std::optional<bool> taken = is_taken(step, held, call);
        if (taken.value_or(true)) go_on(step.jt, held);
        if (!taken.value_or(false)) go_on(step.jf, held);
      }
    }
  }
  return false;
}

}  // namespace

bool forbids_recording(std::span<const sock_filter> filter) {
  return std::ranges::any_of(kCalls, [&](std::uint32_t call) { return forbids(filter, call); });
}

}  // namespace prof::preload
