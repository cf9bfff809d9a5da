// Reads the calling thread's own frames. That needs no GIL, and taking it would slow the threads
// that PyTorch runs without it.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>

#include "tracer/python/cpython.hpp"

namespace prof::python {

// A place in the code. One that was freed never has the id of the next at its address.
using LineId = std::uint64_t;

struct Line {
  std::string function;
  std::string file;
  int number = 0;
};

// Where a release of CPython keeps these. They are private, so each has its own.
struct FrameLayout {
  static constexpr std::size_t kNone = SIZE_MAX;

  std::size_t innermost;  // in a thread's state
  std::size_t in_cframe;  // where that is not the frame, but points to it
  std::size_t caller;     // this and the next three are in a frame
  std::size_t code;
  std::size_t instruction;  // a pointer, or with no `bytecode`, an index
  std::size_t owner;
  std::size_t bytecode;  // this and the rest are in a code object
  std::size_t name;
  std::size_t file;
};

class Frames {
 public:
  using Frame = const void*;

  // With the GIL, from a Python frame. Returns false if this CPython is not laid out as it should
  // be.
  bool start(int minor_version);
  // Before the interpreter frees the frames of threads that still run.
  void stop() { is_on_.store(false, std::memory_order_relaxed); }

  // Null on a thread that has none.
  [[nodiscard]] Frame innermost() const {
    const void* state =
        is_on_.load(std::memory_order_relaxed) ? PyGILState_GetThisThreadState() : nullptr;
    if (state == nullptr) return nullptr;
    const auto* frame = field<Frame>(state, layout_.innermost);
    return layout_.in_cframe == FrameLayout::kNone ? frame : field<Frame>(frame, layout_.in_cframe);
  }
  [[nodiscard]] Frame caller_of(Frame frame) const { return field<Frame>(frame, layout_.caller); }
  [[nodiscard]] LineId id_of(Frame frame) const {
    const std::uint64_t place = layout_.bytecode == FrameLayout::kNone
                                    ? field<std::uint32_t>(frame, layout_.instruction)
                                    : field<std::uint64_t>(frame, layout_.instruction);
    return id_of_code(code_of(frame)) + place;
  }
  [[nodiscard]] LineId id_of_code(const void* code) const {
    const std::uint64_t hash = hash_of(code);
    return hash + kOdd * kOdd * deaths_[hash >> (64 - kBucketBits)].load(std::memory_order_relaxed);
  }

  // False for the interpreter's own, which no traceback shows.
  [[nodiscard]] bool is_shown(Frame frame) const;
  [[nodiscard]] Line line_of(Frame frame) const;
  [[nodiscard]] Line first_line_of(const void* code) const;

 private:
  static constexpr std::uint64_t kOdd = 0x9e37'79b9'7f4a'7c15;
  static constexpr unsigned kBucketBits = 12;

  static std::uint64_t hash_of(const void* code) {
    return reinterpret_cast<std::uintptr_t>(code) * kOdd;
  }
  static void free_code(PyObject* code);

  // From 3.14 the lowest bits are tags.
  [[nodiscard]] void* code_of(Frame frame) const {
    char* const tagged = field<char*>(frame, layout_.code);
    return tagged - (reinterpret_cast<std::uintptr_t>(tagged) & 3);
  }
  [[nodiscard]] Line line_at(const void* code, int byte_offset) const;
  [[nodiscard]] bool agrees_with_python() const;

  FrameLayout layout_{};
  std::atomic<bool> is_on_ = false;
  destructor free_code_ = nullptr;
  // How many code objects have been freed, by a hash of their address.
  std::array<std::atomic<std::uint32_t>, 1 << kBucketBits> deaths_{};
};

extern constinit Frames frames;

}  // namespace prof::python
