// How to get from a frame to its caller's. The program and the collector unwind with the same code.
#pragma once

#include <cstdint>

namespace prof::unwind {

// Compilers describe a frame by these alone, bar a few functions in assembly.
struct Registers {
  std::uint64_t pc = 0;  // within an instruction: for a caller, the byte before the return address
  std::uint64_t sp = 0;
  std::uint64_t fp = 0;
  std::uint64_t link = 0;  // AArch64's return address, known only where a thread was interrupted
};

// What a saved register's offset is from, or why it has none.
enum class Base : std::uint8_t { Unknown, Cfa, Sp, Fp, Unchanged, Undefined };

// One row of DWARF's call frame table, in a word. The CFA is the caller's stack pointer.
struct FrameRule {
  std::int64_t cfa_offset : 24;
  std::int64_t return_words : 15;
  std::int64_t fp_words : 15;
  bool cfa_is_stored : 1;    // it is the word at that place
  bool cfa_is_one_more : 1;  // and then a word further
  Base return_base : 3;
  Base fp_base : 3;
  bool cfa_is_from_fp : 1;
  bool is_signal : 1;

  [[nodiscard]] bool is_known() const { return return_base != Base::Unknown; }
  [[nodiscard]] bool is_outermost() const { return return_base == Base::Undefined; }
  [[nodiscard]] bool reads_fp() const {
    return cfa_is_from_fp || return_base == Base::Fp || fp_base == Base::Fp;
  }
};
static_assert(sizeof(FrameRule) == sizeof(std::uint64_t));

// The words of the stack that a step read. 0 for those that it did not.
struct Slots {
  std::uint64_t cfa = 0;
  std::uint64_t return_address = 0;
  std::uint64_t fp = 0;
};

enum class Step : std::uint8_t { Caller, Outermost, Lost };

// Moves `registers` to the caller. read(address, word) returns false if it cannot.
template <class Read>
[[gnu::always_inline]] inline Step step(FrameRule rule, Registers& registers, Slots& slots,
                                        Read read) {
  if (!rule.is_known()) return Step::Lost;
  if (rule.is_outermost()) return Step::Outermost;
  std::uint64_t cfa = (rule.cfa_is_from_fp ? registers.fp : registers.sp) +
                      static_cast<std::uint64_t>(rule.cfa_offset);
  if (rule.cfa_is_stored) [[unlikely]] {
    slots.cfa = cfa;
    if (!read(slots.cfa, cfa)) return Step::Lost;
    cfa += rule.cfa_is_one_more ? 8 : 0;
  }
  const auto slot_at = [&](Base base, std::int64_t words) {
    const std::uint64_t other = base == Base::Sp ? registers.sp : registers.fp;
    return (base == Base::Cfa ? cfa : other) + static_cast<std::uint64_t>(8 * words);
  };

  std::uint64_t address = registers.link;
  if (rule.return_base != Base::Unchanged) [[likely]] {
    slots.return_address = slot_at(rule.return_base, rule.return_words);
    // Only a signal handler can be on another stack than its caller.
    if (cfa <= registers.sp && !rule.is_signal) return Step::Lost;
    if (!read(slots.return_address, address)) return Step::Lost;
    if (address == 0) return Step::Outermost;
  } else if (address == 0) {
    return Step::Lost;
  }
  if (rule.fp_base != Base::Unchanged) {
    const std::uint64_t slot = slot_at(rule.fp_base, rule.fp_words);
    // An epilogue has popped it, and GCC goes on saying where it was.
    if (slot >= registers.sp) [[likely]] {
      slots.fp = slot;
      if (!read(slot, registers.fp)) return Step::Lost;
    }
  }
  // AArch64 signs return addresses in their top bits.
  constexpr std::uint64_t kAddressMask = (std::uint64_t{1} << 48) - 1;
  registers.pc = (address - (rule.is_signal ? 0 : 1)) & kAddressMask;
  registers.sp = cfa;
  registers.link = 0;
  return Step::Caller;
}

}  // namespace prof::unwind
