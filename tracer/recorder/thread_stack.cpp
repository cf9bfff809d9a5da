#include "tracer/recorder/thread_stack.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "tracer/recorder/guest.hpp"

// Other functions' frames are read here, and a sanitizer takes that for an error.
#define PROF_READS_STACK __attribute__((no_sanitize("address", "thread")))

namespace prof::recorder {
namespace {

using unwind::Step;

constexpr std::uint64_t kPageBytes = 4096;

const std::uint64_t* slot_at(std::uint64_t address) {
  return reinterpret_cast<const std::uint64_t*>(address);  // NOLINT(performance-no-int-to-ptr)
}

PROF_READS_STACK inline std::uint64_t load(const std::uint64_t* slot) { return *slot; }

// The kernel reads the set of signals before it finds that it is asked for nothing valid.
bool is_readable(std::uint64_t page) {
  constexpr long kSetBytes = 8;
  return page != 0 && syscall(SYS_rt_sigprocmask, -1L, page, nullptr, kSetBytes) != 0 &&
         errno == EINVAL;
}

}  // namespace

// Wrong tables, as hand-written code can have, must not crash the program. So the kernel is asked
// about each page of a stack once.
[[gnu::noinline]] bool ThreadStack::make_readable(std::uint64_t address) {
  constexpr std::uint64_t kLargestGap = 256 * kPageBytes;
  const Guest guest;
  const std::uint64_t page = address / kPageBytes * kPageBytes;
  if (!is_readable(page)) return false;
  while (readable_start_ - page - 1 < kLargestGap && is_readable(readable_start_ - kPageBytes)) {
    readable_start_ -= kPageBytes;
    readable_bytes_ += kPageBytes;
  }
  while (page - (readable_start_ + readable_bytes_) < kLargestGap &&
         is_readable(readable_start_ + readable_bytes_)) {
    readable_bytes_ += kPageBytes;
  }
  if (page - readable_start_ >= readable_bytes_) {
    readable_start_ = page;
    readable_bytes_ = kPageBytes;
  }
  return true;
}

[[gnu::always_inline]] inline bool ThreadStack::read(std::uint64_t address, std::uint64_t& word) {
  if (address % sizeof word != 0) [[unlikely]]
    return false;
  if (address - readable_start_ >= readable_bytes_ && !make_readable(address)) [[unlikely]]
    return false;
  word = load(slot_at(address));
  return true;
}

// If not, `index` moves out to the first frame that may still be.
[[gnu::always_inline]] inline bool ThreadStack::is_unchanged(std::size_t& index) {
  // From the inside out, so that nothing is read which unwinding would not read.
  for (std::size_t check = frames_[index].checks; check > 0; --check) {
    if (load(checks_[check - 1].slot) == checks_[check - 1].value) [[likely]]
      continue;
    while (frames_[index].checks >= check) --index;
    return false;
  }
  for (const Library& library : std::span(libraries_).first(frames_[index].libraries)) {
    if (code_map.is_loaded(library.module, library.pc)) continue;
    index = 0;
    return false;
  }
  return true;
}

[[gnu::always_inline]] inline void ThreadStack::push(const Unwound& unwound) {
  const Frame& caller = frames_[depth_ - 1];
  std::uint16_t checks = caller.checks;
  const auto add_check = [&](std::uint64_t slot) {
    checks_[checks++] = {slot_at(slot), load(slot_at(slot))};
  };
  if (caller.needs_fp && unwound.slots.fp != 0) add_check(unwound.slots.fp);
  if (unwound.slots.return_address != 0) add_check(unwound.slots.return_address);
  if (unwound.slots.cfa != 0) add_check(unwound.slots.cfa);

  const ModuleSlot slot = unwound.code.module;
  const CodeMap::Module& module = code_map.module(slot);
  std::uint16_t libraries = caller.libraries;
  if (can_unload(slot) &&
      std::ranges::count(std::span(libraries_).first(libraries), slot, &Library::module) == 0) {
    libraries_[libraries++] = {unwound.pc, slot};
  }
  words_[depth_] = slot != 0 ? module.frame_bias + unwound.pc : wire::kUnknownCode;
  frames_[depth_++] = {
      .sp = unwound.sp,
      .pc = unwound.pc,
      .fp = unwound.fp,
      .checks = checks,
      .libraries = libraries,
      .needs_fp = unwound.code.rule.reads_fp() || (caller.needs_fp && unwound.slots.fp == 0)};
}

std::size_t ThreadStack::update(const unwind::Registers& from) {
  unwind::Registers registers{from.pc, from.sp, from.fp, from.link};
  const auto read_word = [this](std::uint64_t at, std::uint64_t& word) { return read(at, word); };
  // With a return address in a register, the same frame can have another caller.
  std::size_t met = can_be_met_ && registers.link == 0 ? depth_ - 1 : 0;
  std::size_t count = 0;
  std::size_t kept = 0;
  ModuleSlot checked = 0;
  Step outcome = Step::Caller;
  for (; outcome == Step::Caller && count < wire::kMaxFrames; ++count) {
    while (met > 0 && frames_[met].sp < registers.sp) --met;
    const Frame& old = frames_[met];
    if (old.sp == registers.sp && old.pc == registers.pc && met > 0 &&
        (!old.needs_fp || old.fp == registers.fp) && met + count <= wire::kMaxFrames &&
        is_unchanged(met)) {
      kept = met + 1;
      break;
    }
    Code code = code_map.find(registers.pc);
    if (can_unload(code.module) && code.module != checked) [[unlikely]] {
      if (!code_map.is_loaded(code.module, registers.pc)) code = code_map.learn(registers.pc);
      checked = code.module;
    }
    Unwound& frame = unwound_[count];
    unwind::Slots slots;
    frame.sp = registers.sp;
    frame.pc = registers.pc;
    frame.fp = registers.fp;
    frame.code = code;
    outcome = unwind::step(code.rule, registers, slots, read_word);
    frame.slots = slots;
  }

  depth_ = std::max<std::size_t>(kept, 1);
  if (kept == 0) {
    words_[0] = outcome == Step::Outermost ? wire::kWholeStack : wire::kCutStack;
    Unwound& last = unwound_[count - 1];
    can_be_met_ = outcome == Step::Outermost || !last.code.rule.is_known();
    if (outcome == Step::Lost) last.slots = {};
  }
  while (count > 0) push(unwound_[--count]);
  return kept;
}

}  // namespace prof::recorder
