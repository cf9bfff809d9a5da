#include "tracer/recorder/thread_stack.hpp"

#include <algorithm>

namespace prof::recorder {

using unwind::Step;

// Wrong tables, as hand-written code can have, must not crash the program. Any other memory than
// the thread's own stack may be unmapped at any time, so the kernel is asked about it afresh.
[[gnu::noinline]] bool ThreadStack::can_read_elsewhere(std::uint64_t address) {
  has_read_elsewhere_ = true;
  if (page_of(address) == readable_page_) return true;
  if (!is_readable(address)) return false;
  readable_page_ = page_of(address);
  return true;
}

[[gnu::always_inline]] inline bool ThreadStack::read(std::uint64_t address, std::uint64_t& word) {
  if (address % sizeof word != 0) [[unlikely]]
    return false;
  if (!own_stack_.holds(address) && !can_read_elsewhere(address)) [[unlikely]]
    return false;
  word = read_stack(address);
  return true;
}

// If not, `index` moves out to the first frame that may still be.
[[gnu::always_inline]] inline bool ThreadStack::is_unchanged(std::size_t& index) {
  if (const std::size_t left = find_change({checks_.data(), frames_[index].checks}); left != 0) {
    while (frames_[index].checks >= left) --index;
    return false;
  }
  if (!are_loaded({libraries_.data(), frames_[index].libraries})) index = 0;
  return index != 0;
}

[[gnu::always_inline]] inline void ThreadStack::push(const Unwound& unwound) {
  const Frame& caller = frames_[depth_ - 1];
  std::uint16_t checks = caller.checks;
  const auto add_check = [&](std::uint64_t slot) { checks_[checks++] = {slot, read_stack(slot)}; };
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

[[gnu::noinline]] void ThreadStack::unwind(const unwind::Registers& from) {
  unwind::Registers registers{from.pc, from.sp, from.fp, from.link};
  const auto read_word = [this](std::uint64_t at, std::uint64_t& word) { return read(at, word); };
  if (!own_stack_.holds(from.sp)) [[unlikely]]
    own_stack_.extend_to(from.sp);
  readable_page_ = kNoPage;
  has_read_elsewhere_ = false;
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
  // Its checks would be read with no question asked.
  if (has_read_elsewhere_) can_be_met_ = false;
  while (count > 0) push(unwound_[--count]);
}

std::size_t ThreadStack::update(const unwind::Registers& from) {
  // Only a busy thread is worth the memory.
  constexpr std::uint64_t kBusyUnwindings = 1000;
  const bool uses_known = unwindings_ >= kBusyUnwindings && from.link == 0;
  std::span<const std::uint64_t> frames = uses_known ? known_.find(from) : decltype(frames)();
  if (frames.empty()) {
    unwind(from);
    ++unwindings_;
    frames = {words_.data(), depth_};
    if (const Frame& innermost = frames_[depth_ - 1]; uses_known && can_be_met_) {
      known_.add(from, innermost.needs_fp, frames, {checks_.data(), innermost.checks},
                 {libraries_.data(), innermost.libraries});
    }
  }
  std::size_t kept = 0;
  for (const std::size_t most = std::min(frames.size(), latest_depth_);
       kept < most && frames[kept] == latest_[kept];)
    ++kept;
  std::ranges::copy(frames.subspan(kept), latest_.data() + kept);
  latest_depth_ = frames.size();
  return kept;
}

}  // namespace prof::recorder
