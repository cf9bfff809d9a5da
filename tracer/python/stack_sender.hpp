#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "tracer/python/frames.hpp"
#include "tracer/wire/stack_calls.hpp"

namespace prof::python {

// Keeps the recorder's idea of one thread's Python stack up to date.
class StackSender {
 public:
  // Null if there is no memory for it.
  static StackSender* of_this_thread();

  // `call`, if given, is a native one that begins here. Until end_call(), the frame that made it
  // stands still, and so do all above it.
  void send(const void* call = nullptr) noexcept;
  void end_call(const void* call) {
    if (call == blocking_call_) blocking_call_ = nullptr;
  }

 private:
  struct Known {
    LineId id;
    std::uint64_t frame;  // on the wire
  };

  bool send_changes(Frames::Frame innermost);
  // Null if its definition was dropped.
  const Known* find_or_define(LineId id, Frames::Frame frame);
  Known& place_of(LineId id);

  const void* blocking_call_ = nullptr;
  Frames::Frame innermost_ = nullptr;
  LineId innermost_id_ = 0;
  std::uint32_t generation_ = 0;
  bool is_in_step_ = false;   // with the recorder
  std::vector<LineId> sent_;  // outermost first
  std::vector<Known> known_;
  std::size_t known_count_ = 0;
};

// For the next block of an allocator with Python stacks.
void send_stack_for_block() noexcept;

}  // namespace prof::python
