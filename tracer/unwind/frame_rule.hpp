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

// One row of DWARF's call frame table. The CFA is the caller's stack pointer. It is one word, and
// not bit-fields, which GCC takes apart and puts together again at every copy.
class FrameRule {
 public:
  static constexpr unsigned kCfaFromFp = 1;
  static constexpr unsigned kCfaStored = 2;   // it is the word at that place
  static constexpr unsigned kCfaOneMore = 4;  // and then a word further
  static constexpr unsigned kSignal = 8;
  // Of the signed offsets, in bytes. Those of saved registers are whole words.
  static constexpr unsigned kCfaBits = 24;
  static constexpr unsigned kSavedBits = 18;

  struct Saved {
    Base base = Base::Unchanged;
    std::uint64_t offset = 0;
  };

  FrameRule() = default;
  FrameRule(std::uint64_t cfa_offset, unsigned flags, Saved return_address, Saved fp)
      : bits_(cfa_offset << (64 - kCfaBits) | packed(fp) << 22 | packed(return_address) << 4 |
              flags) {}

  [[nodiscard]] bool has(unsigned flags) const { return (bits_ & flags) != 0; }
  [[nodiscard]] std::uint64_t cfa_offset() const { return extended(bits_, kCfaBits); }
  [[nodiscard]] Saved return_address() const { return unpacked(bits_ >> 4); }
  [[nodiscard]] Saved fp() const { return unpacked(bits_ >> 22); }

  [[nodiscard]] bool is_known() const { return return_address().base != Base::Unknown; }
  [[nodiscard]] bool reads_fp() const {
    return has(kCfaFromFp) || return_address().base == Base::Fp || fp().base == Base::Fp;
  }

 private:
  static std::uint64_t extended(std::uint64_t top_bits, unsigned count) {
    return static_cast<std::uint64_t>(static_cast<std::int64_t>(top_bits) >> (64 - count));
  }
  static std::uint64_t packed(Saved saved) {
    return saved.offset % (1U << kSavedBits) | static_cast<std::uint64_t>(saved.base);
  }
  static Saved unpacked(std::uint64_t bits) {
    return {static_cast<Base>(bits % 8), extended(bits << (64 - kSavedBits), kSavedBits) / 8 * 8};
  }

  std::uint64_t bits_ = 0;
};

// The words of the stack that a step read. 0 for those that it did not.
struct Slots {
  std::uint64_t cfa = 0;
  std::uint64_t return_address = 0;
  std::uint64_t fp = 0;
};

enum class Step : std::uint8_t { Caller, Outermost, Lost };

// For the rules that are not just offsets from the CFA. Returns false if that cannot be read.
template <class Read>
[[gnu::always_inline]] inline bool find_unusual_slots(FrameRule rule, const Registers& registers,
                                                      std::uint64_t& cfa, Slots& slots, Read read) {
  slots.cfa = rule.has(FrameRule::kCfaStored) ? cfa : 0;
  if (slots.cfa != 0 && !read(slots.cfa, cfa)) return false;
  cfa += rule.has(FrameRule::kCfaOneMore) ? 8U : 0U;
  const auto slot_of = [&](FrameRule::Saved saved) -> std::uint64_t {
    if (saved.base == Base::Unchanged) return 0;
    const std::uint64_t other = saved.base == Base::Sp ? registers.sp : registers.fp;
    return (saved.base == Base::Cfa ? cfa : other) + saved.offset;
  };
  slots.return_address = slot_of(rule.return_address());
  slots.fp = slot_of(rule.fp());
  return true;
}

// Moves `registers` to the caller. read(address, word) returns false if it cannot.
template <class Read>
[[gnu::always_inline]] inline Step step(FrameRule rule, Registers& registers, Slots& slots,
                                        Read read) {
  const FrameRule::Saved saved_address = rule.return_address();
  const FrameRule::Saved saved_fp = rule.fp();
  std::uint64_t cfa =
      (rule.has(FrameRule::kCfaFromFp) ? registers.fp : registers.sp) + rule.cfa_offset();
  slots = {.return_address = cfa + saved_address.offset, .fp = cfa + saved_fp.offset};
  if (saved_address.base != Base::Cfa || rule.has(FrameRule::kCfaStored) ||
      saved_fp.base == Base::Sp || saved_fp.base == Base::Fp) [[unlikely]] {
    slots = {};
    if (saved_address.base == Base::Undefined) return Step::Outermost;
    if (!rule.is_known() || !find_unusual_slots(rule, registers, cfa, slots, read))
      return Step::Lost;
  }
  // Below the stack pointer, an epilogue has popped it, and GCC goes on saying where it was.
  slots.fp = saved_fp.base != Base::Unchanged && slots.fp >= registers.sp ? slots.fp : 0;

  std::uint64_t address = registers.link;
  std::uint64_t fp = 0;
  if (slots.return_address != 0) [[likely]] {
    // Only a signal handler can be on another stack than its caller.
    const bool goes_out = cfa > registers.sp || rule.has(FrameRule::kSignal);
    // A spare read costs less than a branch that goes either way.
    const std::uint64_t fp_slot = slots.fp != 0 ? slots.fp : slots.return_address;
    if (!goes_out || !read(slots.return_address, address) || !read(fp_slot, fp)) return Step::Lost;
  } else if (address == 0 || (slots.fp != 0 && !read(slots.fp, fp))) {
    return Step::Lost;
  }
  if (address == 0) return Step::Outermost;
  registers.fp = slots.fp != 0 ? fp : registers.fp;
  // AArch64 signs return addresses in their top bits.
  constexpr std::uint64_t kAddressMask = (std::uint64_t{1} << 48) - 1;
  registers.pc = (address - (rule.has(FrameRule::kSignal) ? 0 : 1)) & kAddressMask;
  registers.sp = cfa;
  registers.link = 0;
  return Step::Caller;
}

}  // namespace prof::unwind
