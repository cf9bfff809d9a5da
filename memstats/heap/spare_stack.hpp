// A fiber's stack can be a kilobyte, and the recorder needs several. So there it is lent another.
// It is not on a thread's own stack, since a garbage collector may expect a thread to stay on that.
#pragma once

#include "memstats/heap/interposer.hpp"

namespace prof::heap {

void call_with_room(void (*function)(void*), void* argument);

template <class Action>
[[gnu::always_inline]] inline void with_room(Action action) {
  if (this_thread.own_stack.holds(number_of(__builtin_dwarf_cfa()))) [[likely]]
    return action();
  Action copy = action;  // so that the usual way keeps it in registers
  call_with_room([](void* erased) { (*static_cast<Action*>(erased))(); }, &copy);
}

[[gnu::always_inline]] inline void send_event(std::uint32_t allocator, const void* address,
                                              std::uint64_t bytes, wire::MemoryDetails details,
                                              const unwind::Registers* from) {
  with_room([=] { prof_detail_heap_event(allocator, number_of(address), bytes, details, from); });
}

}  // namespace prof::heap
