#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "tracer/recorder/known_stacks.hpp"
#include "tracer/recorder/own_stack.hpp"
#include "tracer/wire/stack_calls.hpp"

namespace prof::recorder {

// Takes a thread's stacks. One that is not known is unwound only until it meets a frame of the last
// that was unwound, and the rest of that proves to be unchanged.
//
// It lives in pages of zeros, of which it touches only what the thread's stacks need.
class ThreadStack {
 public:
  // Returns how many of the frames are as they were.
  std::size_t update(const unwind::Registers& from);
  // As on the wire, outermost first.
  [[nodiscard]] std::span<const std::uint64_t> frames() const {
    return {latest_.data(), latest_depth_};
  }

 private:
  static constexpr std::uint64_t kNoPage = 1;

  struct Frame {
    std::uint64_t sp;
    std::uint64_t pc;
    std::uint64_t fp;
    std::uint16_t checks;     // how many there are for this frame and those outside it
    std::uint16_t libraries;  // the same
    bool needs_fp;            // most code uses that register for anything
  };
  struct Unwound {
    std::uint64_t sp;
    std::uint64_t pc;
    std::uint64_t fp;
    unwind::Slots slots;
    Code code;
  };

  void unwind(const unwind::Registers& from);
  bool read(std::uint64_t address, std::uint64_t& word);
  bool can_read_elsewhere(std::uint64_t address);
  bool is_unchanged(std::size_t& index);
  void push(const Unwound& unwound);

  std::uint64_t unwindings_;
  std::size_t latest_depth_;
  std::size_t depth_;
  bool can_be_met_;
  OwnStack own_stack_;
  // These two are of the latest unwinding.
  std::uint64_t readable_page_;
  bool has_read_elsewhere_;
  // The first of each stands for the root.
  std::array<std::uint64_t, wire::kMaxFrames + 1> words_;
  std::array<Frame, wire::kMaxFrames + 1> frames_;
  std::array<Check, 3 * wire::kMaxFrames> checks_;
  std::array<Library, wire::kMaxFrames> libraries_;
  std::array<Unwound, wire::kMaxFrames> unwound_;
  std::array<std::uint64_t, wire::kMaxFrames + 1> latest_;
  KnownStacks known_;
};

}  // namespace prof::recorder
