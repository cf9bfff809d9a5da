// Samples each thread from a timer on its CPU time. `prof run --sample HZ` preloads this where
// perf_event is denied.
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <utility>

#include "tracer/preload/preload.hpp"
#include "tracer/recorder/own_pages.hpp"
#include "tracer/wire/device_calls.hpp"
#include "tracer/wire/stack_calls.hpp"

namespace prof::timer {
namespace {

// It is ignored by default, so one that is pending at an exec harms nothing.
constexpr int kSignal = SIGURG;

// A thread or a fiber may have no room for a signal, so each thread gets a stack for them. The
// program's handlers with SA_ONSTACK run there too, unless it has a roomy one of its own.
constexpr std::size_t kStackBytes = 1 << 20;
constexpr std::size_t kGuardBytes = 64 << 10;
constexpr std::size_t kRoomyBytes = 64 << 10;

constinit std::atomic<long> period_ns = 0;
constinit std::atomic<bool> is_stopped = false;
// A child of vfork() shares our memory, but has no timer, and its actions are its own.
constinit pid_t sampled_process = 0;
// What the program believes that the signal does. It gets those that are not from our timers.
constinit struct sigaction programs_action{};
pthread_key_t exit_key;

struct ThreadState {
  timer_t timer;
  bool has_timer;
  char* stack;
  stack_t programs_stack;  // what the program believes that it has, while ours is in use
};
__thread ThreadState this_thread __attribute__((tls_model("initial-exec")));

using preload::Next;
using SetHandler = sighandler_t(int, sighandler_t);
constinit Next<int(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*)> next_create{
    "pthread_create"};
constinit Next<int(int, const struct sigaction*, struct sigaction*)> next_sigaction{"sigaction"};
constinit Next<int(const stack_t*, stack_t*)> next_sigaltstack{"sigaltstack"};
constinit Next<int(const sigset_t*, siginfo_t*, const timespec*)> next_wait{"sigtimedwait"};
constinit Next<SetHandler> next_signal{"signal"};
constinit Next<SetHandler> next_sysv_signal{"sysv_signal"};
constinit Next<SetHandler> next_sigset{"sigset"};

bool is_ours(int number) { return number == kSignal && period_ns != 0; }

bool is_tick(const siginfo_t& info) {
  return info.si_code == SI_TIMER && info.si_value.sival_ptr == &period_ns;
}

bool has_handler(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

bool has_flag(const struct sigaction& action, unsigned flag) {
  return (static_cast<unsigned>(action.sa_flags) & flag) != 0;
}

// Keeps handlers out while the kernel's state and ours disagree.
class SignalsHeld {
 public:
  SignalsHeld() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  ~SignalsHeld() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  SignalsHeld(const SignalsHeld&) = delete;
  SignalsHeld& operator=(const SignalsHeld&) = delete;

 private:
  sigset_t before_{};
};

unwind::Registers registers_of(const mcontext_t& context) {
#if defined(__x86_64__)
  const auto get = [&](int index) { return static_cast<std::uint64_t>(context.gregs[index]); };
  return {.pc = get(REG_RIP), .sp = get(REG_RSP), .fp = get(REG_RBP)};
#else
  return {.pc = context.pc, .sp = context.sp, .fp = context.regs[29], .link = context.regs[30]};
#endif
}

void on_signal(int signal, siginfo_t* info, void* context);

void adopt(const struct sigaction& action) {
  programs_action = action;
  struct sigaction ours{};
  ours.sa_sigaction = on_signal;
  ours.sa_flags = SA_SIGINFO | SA_ONSTACK;
  if (!has_handler(action) || has_flag(action, SA_RESTART)) ours.sa_flags |= SA_RESTART;
  // A handler of the program's that jumps away would leave a sample half written.
  sigfillset(&ours.sa_mask);
  // Only a signal that is truly ignored stays so across an exec. That costs the samples.
  next_sigaction(kSignal, action.sa_handler == SIG_IGN ? &action : &ours, nullptr);
  static constinit std::atomic<bool> has_warned = false;
  if (action.sa_handler == SIG_IGN && !is_stopped && !has_warned.exchange(true))
    preload::warn_of_program("ignores SIGURG, so the timer takes no CPU samples of it meanwhile");
}

// As the kernel would.
void call_programs_handler(siginfo_t* info, ucontext_t* context) {
  const struct sigaction action = programs_action;
  if (!has_handler(action)) return;
  if (has_flag(action, SA_RESETHAND)) adopt({});
  sigset_t mask;
  sigorset(&mask, &context->uc_sigmask, &action.sa_mask);
  if (!has_flag(action, SA_NODEFER)) sigaddset(&mask, kSignal);
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  has_flag(action, SA_SIGINFO) ? action.sa_sigaction(kSignal, info, context)
                               : action.sa_handler(kSignal);
}

void on_signal(int, siginfo_t* info, void* context) {
  if (is_tick(*info)) {
    const int errno_before = errno;
    const unwind::Registers from = registers_of(static_cast<ucontext_t*>(context)->uc_mcontext);
    // The kernel looks at these timers only on its tick, and says how many periods it missed.
    if (!is_stopped && prof_detail_is_on(PROF_DETAIL_STEPS) != 0)
      prof_detail_sample(&from, 1 + static_cast<std::uint32_t>(info->si_overrun));
    errno = errno_before;
  } else {
    call_programs_handler(info, static_cast<ucontext_t*>(context));
  }
}

int change_action(const struct sigaction* action, struct sigaction* old) {
  const SignalsHeld held;
  struct sigaction before{};
  next_sigaction(kSignal, nullptr, &before);
  if (before.sa_sigaction == on_signal) before = programs_action;
  if (action != nullptr && getpid() == sampled_process) {
    adopt(*action);
  } else if (action != nullptr) {
    next_sigaction(kSignal, action, nullptr);
  }
  if (old != nullptr) *old = before;
  return 0;
}

sighandler_t change_handler(sighandler_t handler, unsigned flags) {
  if (handler == SIG_ERR) return next_signal(kSignal, handler);
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  change_action(&action, &action);
  return action.sa_handler;
}

void use_own_stack_if_needed() {
  stack_t now{};
  next_sigaltstack(nullptr, &now);
  if (now.ss_size >= kRoomyBytes) return;
  this_thread.programs_stack = now;
  const stack_t ours{.ss_sp = this_thread.stack, .ss_flags = 0, .ss_size = kStackBytes};
  next_sigaltstack(&ours, nullptr);
}

int change_stack(const stack_t* stack, stack_t* old) {
  const SignalsHeld held;
  stack_t before{};
  if (next_sigaltstack(stack, &before) != 0) return -1;
  if (before.ss_sp == this_thread.stack) {
    const int in_use = before.ss_flags & SS_ONSTACK;
    before = this_thread.programs_stack;
    if (before.ss_size != 0) before.ss_flags |= in_use;
  }
  if (stack != nullptr) use_own_stack_if_needed();
  if (old != nullptr) *old = before;
  return 0;
}

// A tick can only be pending from before, since a thread that waits uses no CPU time.
int wait_for(const sigset_t* set, siginfo_t* info, const timespec* timeout) {
  siginfo_t got{};
  int number = next_wait(set, &got, timeout);
  while (number == kSignal && is_tick(got)) number = next_wait(set, &got, timeout);
  if (number > 0 && info != nullptr) *info = got;
  return number;
}

void start_timer() {
  const recorder::Guest guest;
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kSignal;
  event.sigev_value.sival_ptr = &period_ns;
  event._sigev_un._tid = gettid();
  this_thread.has_timer = this_thread.stack != nullptr &&
                          timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &this_thread.timer) == 0;
  if (!this_thread.has_timer) return;
  // The first comes at random, so that short threads are sampled in proportion too.
  constexpr long kSecond = 1'000'000'000;
  const long period = period_ns;
  const long first = 1 + static_cast<long>(prof_detail_cycles() * 0x9e37'79b9 >> 1) % period;
  const itimerspec times{.it_interval = {period / kSecond, period % kSecond},
                         .it_value = {first / kSecond, first % kSecond}};
  timer_settime(this_thread.timer, 0, &times, nullptr);
}

void start_thread() {
  const recorder::Guest guest;
  auto* const memory = static_cast<char*>(recorder::map_pages(kGuardBytes + kStackBytes));
  if (memory == nullptr) return;
  mprotect(memory, kGuardBytes, PROT_NONE);
  this_thread.stack = memory + kGuardBytes;
  pthread_setspecific(exit_key, memory);
  use_own_stack_if_needed();
  prof_detail_prepare_samples();
  start_timer();
}

void stop_timer() {
  if (std::exchange(this_thread.has_timer, false)) timer_delete(this_thread.timer);
}

void end_thread(void* memory) {
  if (is_stopped) return;
  const recorder::Guest guest;
  stop_timer();
  stack_t now{};
  next_sigaltstack(nullptr, &now);
  if (now.ss_sp == this_thread.stack &&
      next_sigaltstack(&this_thread.programs_stack, nullptr) != 0) {
    return;
  }
  this_thread.stack = nullptr;
  recorder::unmap_pages(memory, kGuardBytes + kStackBytes);
}

struct Start {
  void* (*routine)(void*);
  void* argument;
};

void* run_thread(void* memory) {
  const Start start = *static_cast<Start*>(memory);
  recorder::unmap_pages(memory, sizeof start);
  start_thread();
  return start.routine(start.argument);
}

[[gnu::constructor]] void on_load() {
  const recorder::Guest guest;
  [](auto&... each) { (each.find(), ...); }(next_create, next_sigaction, next_sigaltstack,
                                            next_wait, next_signal, next_sysv_signal, next_sigset);
  const char* const text = secure_getenv(wire::kTimerVariable);
  const long period = text != nullptr ? std::strtol(text, nullptr, 10) : 0;
  if (period <= 0 || !prof_detail_is_attached() || pthread_key_create(&exit_key, end_thread) != 0)
    return;
  struct sigaction action{};
  next_sigaction(kSignal, nullptr, &action);
  adopt(action);
  sampled_process = getpid();
  period_ns = period;
  // A child has none of its parent's timers.
  pthread_atfork(nullptr, nullptr, [] {
    if (is_stopped) return;
    sampled_process = getpid();
    start_timer();
  });
  start_thread();
}

}  // namespace
}  // namespace prof::timer

using namespace prof::timer;

void prof::preload::stop() {
  if (!is_stopped.exchange(true)) stop_timer();
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

PROF_HOOK int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                             void* (*routine)(void*), void* argument) noexcept {
  void* const memory =
      period_ns != 0 && !is_stopped ? prof::recorder::map_pages(sizeof(Start)) : nullptr;
  if (memory == nullptr) return next_create(thread, attributes, routine, argument);
  *static_cast<Start*>(memory) = {routine, argument};
  const int error = next_create(thread, attributes, run_thread, memory);
  if (error != 0) prof::recorder::unmap_pages(memory, sizeof(Start));
  return error;
}

PROF_HOOK int sigaction(int number, const struct sigaction* action,
                        struct sigaction* old) noexcept {
  return is_ours(number) ? change_action(action, old) : next_sigaction(number, action, old);
}

PROF_HOOK sighandler_t signal(int number, sighandler_t handler) noexcept {
  return is_ours(number) ? change_handler(handler, SA_RESTART) : next_signal(number, handler);
}
PROF_HOOK sighandler_t bsd_signal(int number, sighandler_t handler) noexcept {
  return signal(number, handler);
}
PROF_HOOK sighandler_t ssignal(int, sighandler_t) noexcept __attribute__((alias("signal")));

PROF_HOOK sighandler_t sysv_signal(int number, sighandler_t handler) noexcept {
  return is_ours(number) ? change_handler(handler, SA_RESETHAND | SA_NODEFER)
                         : next_sysv_signal(number, handler);
}
// It is what signal() means in strict ISO C.
PROF_HOOK sighandler_t __sysv_signal(int, sighandler_t) noexcept
    __attribute__((alias("sysv_signal")));

PROF_HOOK sighandler_t sigset(int number, sighandler_t handler) noexcept {
  if (!is_ours(number)) return next_sigset(number, handler);
  struct sigaction before{};
  change_action(nullptr, &before);
  if (handler != SIG_HOLD) change_handler(handler, 0);
  sigset_t set;
  sigset_t mask;
  sigemptyset(&set);
  sigaddset(&set, number);
  pthread_sigmask(handler == SIG_HOLD ? SIG_BLOCK : SIG_UNBLOCK, &set, &mask);
  return sigismember(&mask, number) != 0 ? SIG_HOLD : before.sa_handler;
}

PROF_HOOK int sigaltstack(const stack_t* stack, stack_t* old) noexcept {
  return this_thread.stack != nullptr && !is_stopped ? change_stack(stack, old)
                                                     : next_sigaltstack(stack, old);
}

PROF_HOOK int sigtimedwait(const sigset_t* set, siginfo_t* info, const timespec* timeout) {
  return wait_for(set, info, timeout);
}

PROF_HOOK int sigwaitinfo(const sigset_t* set, siginfo_t* info) {
  return wait_for(set, info, nullptr);
}

PROF_HOOK int sigwait(const sigset_t* set, int* number) {
  const auto got = TEMP_FAILURE_RETRY(wait_for(set, nullptr, nullptr));
  if (got < 0) return errno;
  *number = static_cast<int>(got);
  return 0;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
