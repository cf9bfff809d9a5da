#include "memstats/heap/spare_stack.hpp"

#include <array>
#include <csignal>

#include "tracer/recorder/own_pages.hpp"

extern "C" [[gnu::visibility("hidden")]] void prof_call_on_stack(void* argument,
                                                                 void (*function)(void*),
                                                                 void* top);
#if defined(__x86_64__)
#define PROF_SWITCH_STACKS                                     \
  "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n" \
  "mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"               \
  "mov %rdx, %rsp; call *%rsi\n"                               \
  "leave; .cfi_def_cfa %rsp, 8; ret\n"
#else
#define PROF_SWITCH_STACKS                              \
  "stp x29, x30, [sp, #-16]!; .cfi_def_cfa_offset 16\n" \
  ".cfi_offset 29, -16; .cfi_offset 30, -8\n"           \
  "mov x29, sp; .cfi_def_cfa_register 29\n"             \
  "mov sp, x2; blr x1; mov sp, x29\n"                   \
  "ldp x29, x30, [sp], #16; .cfi_def_cfa 31, 0; .cfi_restore 29; .cfi_restore 30; ret\n"
#endif
asm(".pushsection .text; .p2align 4\n"
    ".globl prof_call_on_stack; .hidden prof_call_on_stack; .type prof_call_on_stack, %function\n"
    "prof_call_on_stack: .cfi_startproc\n" PROF_SWITCH_STACKS
    ".cfi_endproc; .size prof_call_on_stack, . - prof_call_on_stack; .popsection");

namespace prof::heap {
namespace {

// The program's signal handlers can land there too. Only the pages that are touched count.
constexpr std::size_t kStackBytes = 256 << 10;

// No thread owns one, so none is left to free when it exits.
constinit std::array<std::atomic<void*>, 64> idle_stacks{};

void* take_stack() {
  for (std::atomic<void*>& idle : idle_stacks) {
    if (idle.load(std::memory_order_relaxed) == nullptr) continue;
    if (void* const stack = idle.exchange(nullptr)) return stack;
  }
  return recorder::map_pages(kStackBytes);
}

void give_back(void* stack) {
  for (std::atomic<void*>& idle : idle_stacks) {
    if (void* none = nullptr; idle.compare_exchange_strong(none, stack)) return;
  }
  recorder::unmap_pages(stack, kStackBytes);
}

// The kernel would take it to be free once it is left, and start the next handler over this one.
bool is_on_signal_stack() {
  const recorder::Guest guest;
  stack_t stack{};
  return syscall(SYS_sigaltstack, nullptr, &stack) == 0 && (stack.ss_flags & SS_ONSTACK) != 0;
}

}  // namespace

void call_with_room(void (*function)(void*), void* argument) {
  const bool stays = this_thread.own_stack.extend_to(number_of(__builtin_frame_address(0))) ||
                     is_on_signal_stack();
  void* const stack = stays ? nullptr : take_stack();
  if (stack == nullptr) return function(argument);
  prof_call_on_stack(argument, function, static_cast<char*>(stack) + kStackBytes);
  give_back(stack);
}

}  // namespace prof::heap
