// Samples each thread from a timer on its CPU time. `prof run --sample HZ` preloads this where
// perf_event is denied.
#include <dlfcn.h>
#include <pthread.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <utility>

#include "tracer/recorder/own_pages.hpp"
#include "tracer/wire/device_calls.hpp"
#include "tracer/wire/stack_calls.hpp"

#define PROF_HOOK __attribute__((visibility("default")))

namespace prof::timer {
namespace {

// It is ignored by default, so one that is pending at an exec harms nothing.
constexpr int kSignal = SIGURG;

constinit std::atomic<long> period_ns = 0;
// What the program believes that the signal does. It gets those that are not from our timers.
constinit struct sigaction programs_action{};
pthread_key_t exit_key;
__thread timer_t this_timer __attribute__((tls_model("initial-exec")));

template <class Function>
Function* next(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

// Signal handlers may call it, so it is found when the library is loaded.
int next_sigaction(int signal, const struct sigaction* action, struct sigaction* old) {
  static constinit std::atomic<decltype(&next_sigaction)> function = nullptr;
  if (function == nullptr) function = next<decltype(next_sigaction)>("sigaction");
  return function.load()(signal, action, old);
}

unwind::Registers registers_of(const mcontext_t& context) {
#if defined(__x86_64__)
  const auto get = [&](int index) { return static_cast<std::uint64_t>(context.gregs[index]); };
  return {.pc = get(REG_RIP), .sp = get(REG_RSP), .fp = get(REG_RBP)};
#else
  return {.pc = context.pc, .sp = context.sp, .fp = context.regs[29], .link = context.regs[30]};
#endif
}

void on_signal(int signal, siginfo_t* info, void* context) {
  if (info->si_code == SI_TIMER && info->si_value.sival_ptr == &period_ns) {
    const int errno_before = errno;
    const unwind::Registers from = registers_of(static_cast<ucontext_t*>(context)->uc_mcontext);
    // The kernel looks at these timers only on its tick, and says how many periods it missed.
    if (__atomic_load_n(&prof_detail_levels, __ATOMIC_RELAXED) != 0)
      prof_detail_sample(&from, 1 + static_cast<std::uint32_t>(info->si_overrun));
    errno = errno_before;
  } else if (programs_action.sa_handler != SIG_DFL && programs_action.sa_handler != SIG_IGN) {
    (programs_action.sa_flags & SA_SIGINFO) != 0
        ? programs_action.sa_sigaction(signal, info, context)
        : programs_action.sa_handler(signal);
  }
}

void start_timer() {
  const recorder::Guest guest;
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kSignal;
  event.sigev_value.sival_ptr = &period_ns;
  event._sigev_un._tid = gettid();
  const bool is_made = timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &this_timer) == 0;
  pthread_setspecific(exit_key, is_made ? &this_timer : nullptr);
  if (!is_made) return;
  // The first comes at random, so that short threads are sampled in proportion too.
  constexpr long kSecond = 1'000'000'000;
  const long period = period_ns;
  const long first = 1 + static_cast<long>(prof_detail_cycles() * 0x9e37'79b9 >> 1) % period;
  const itimerspec times{.it_interval = {period / kSecond, period % kSecond},
                         .it_value = {first / kSecond, first % kSecond}};
  timer_settime(this_timer, 0, &times, nullptr);
}

struct Start {
  void* (*routine)(void*);
  void* argument;
};

void* run_thread(void* memory) {
  const Start start = *static_cast<Start*>(memory);
  recorder::unmap_pages(memory, sizeof start);
  prof_detail_prepare_samples();
  start_timer();
  return start.routine(start.argument);
}

[[gnu::constructor]] void on_load() {
  const recorder::Guest guest;
  next_sigaction(kSignal, nullptr, &programs_action);
  const char* const text = secure_getenv(wire::kTimerVariable);
  const long period = text != nullptr ? std::strtol(text, nullptr, 10) : 0;
  if (period <= 0 || !prof_detail_is_attached() ||
      pthread_key_create(&exit_key, [](void*) { timer_delete(this_timer); }) != 0) {
    return;
  }
  struct sigaction ours{};
  ours.sa_sigaction = on_signal;
  ours.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  // A handler of the program's that jumps away would leave a sample half written.
  sigfillset(&ours.sa_mask);
  next_sigaction(kSignal, &ours, nullptr);
  period_ns = period;
  // A child has none of its parent's timers.
  pthread_atfork(nullptr, nullptr, start_timer);
  prof_detail_prepare_samples();
  start_timer();
}

}  // namespace
}  // namespace prof::timer

using namespace prof::timer;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

PROF_HOOK int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                             void* (*routine)(void*), void* argument) noexcept {
  const auto create = next<decltype(pthread_create)>("pthread_create");
  void* const memory = period_ns != 0 ? prof::recorder::map_pages(sizeof(Start)) : nullptr;
  if (memory == nullptr) return create(thread, attributes, routine, argument);
  *static_cast<Start*>(memory) = {routine, argument};
  const int error = create(thread, attributes, run_thread, memory);
  if (error != 0) prof::recorder::unmap_pages(memory, sizeof(Start));
  return error;
}

PROF_HOOK int sigaction(int number, const struct sigaction* action,
                        struct sigaction* old) noexcept {
  if (number != kSignal || period_ns == 0) return next_sigaction(number, action, old);
  const struct sigaction before = programs_action;
  if (action != nullptr) programs_action = *action;
  if (old != nullptr) *old = before;
  return 0;
}

PROF_HOOK sighandler_t signal(int number, sighandler_t handler) noexcept {
  // glibc's ssignal() is its signal() by another name.
  if (number != kSignal || period_ns == 0) return ssignal(number, handler);
  programs_action.sa_flags = SA_RESTART;
  return std::exchange(programs_action.sa_handler, handler);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
