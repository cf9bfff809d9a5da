#include "tracer/python/stack_sender.hpp"

#include <prof/prof.h>

#include <algorithm>
#include <span>

#include "tracer/python/per_thread.hpp"
#include "tracer/wire/hash.hpp"
#include "tracer/wire/python_calls.hpp"

namespace prof::python {
namespace {

// The arrays are on the stack of a thread that may have little of it.
constexpr std::size_t kMaxFrames = 256;
constexpr std::size_t kFirstKnown = 256;
constexpr std::size_t kMostKnown = 1 << 16;

}  // namespace

StackSender* StackSender::of_this_thread() { return per_thread<StackSender>(); }

void StackSender::send(const void* call) noexcept {
  if (const std::uint32_t generation = prof_detail_generation(); generation != generation_)
      [[unlikely]] {
    generation_ = generation;
    known_.clear();
    is_in_step_ = false;
  }
  const Frames::Frame innermost = frames.innermost();
  const LineId id = innermost != nullptr ? frames.id_of(innermost) : 0;
  if (blocking_call_ != nullptr && is_in_step_ && innermost == innermost_ && id == innermost_id_)
    return;
  blocking_call_ = call;
  innermost_ = innermost;
  innermost_id_ = id;
  try {
    is_in_step_ = send_changes(innermost);
  } catch (const std::bad_alloc&) {
    is_in_step_ = false;
  }
}

bool StackSender::send_changes(Frames::Frame innermost) {
  // Filled from their ends, so that the outermost comes first. One more is for a cut.
  std::array<Frames::Frame, kMaxFrames + 1> walked;
  std::array<std::uint64_t, kMaxFrames + 1> ids;
  std::size_t first = ids.size();
  Frames::Frame frame = innermost;
  for (; frame != nullptr && first > 1; frame = frames.caller_of(frame)) {
    walked[--first] = frame;
    ids[first] = frames.id_of(frame);
  }
  if (frame != nullptr) ids[--first] = wire::kCutStack;

  const std::span<std::uint64_t> stack = std::span(ids).subspan(first);
  const auto kept = static_cast<std::size_t>(
      is_in_step_ ? std::ranges::mismatch(stack, sent_).in1 - stack.begin() : 0);
  if (is_in_step_ && kept == stack.size() && kept == sent_.size()) return true;
  sent_.resize(stack.size());
  for (std::size_t index = kept; index < stack.size(); ++index) {
    sent_[index] = stack[index];
    if (first + index == 0) continue;
    const Known* known = find_or_define(stack[index], walked[first + index]);
    if (known == nullptr) return false;
    stack[index] = known->frame;
  }
  return prof_detail_python_stack(kept, stack.data() + kept, stack.size() - kept);
}

StackSender::Known& StackSender::place_of(LineId id) {
  const std::size_t mask = known_.size() - 1;
  std::size_t slot = (id ^ id >> 40) & mask;
  while (known_[slot].id != id && known_[slot].id != 0) slot = (slot + 1) & mask;
  return known_[slot];
}

const StackSender::Known* StackSender::find_or_define(LineId id, Frames::Frame frame) {
  if (2 * known_count_ >= known_.size()) [[unlikely]] {
    known_.assign(std::clamp(4 * known_.size(), kFirstKnown, kMostKnown), {});
    known_count_ = 0;
  }
  Known& known = place_of(id);
  if (known.id == id) [[likely]]
    return &known;
  std::uint64_t hash = wire::kWholeStack;  // which adds no frame
  if (frames.is_shown(frame)) {
    const Line line = frames.line_of(frame);
    const std::string text = line.function + '\0' + line.file;
    const auto number = static_cast<std::uint64_t>(line.number);
    hash = XXH3_64bits_withSeed(text.data(), text.size(), number) | wire::kPythonFrame;
    if (!prof_detail_device_record(wire::Type::PythonFrame, std::array{hash, number}.data(),
                                   text.data(), text.size()))
      return nullptr;
  }
  ++known_count_;
  return &(known = {id, hash});
}

void send_stack_for_block() noexcept {
  if (prof_detail_is_on(PROF_DETAIL_MEMORY) == 0 || prof_details_enabled() == 0) return;
  if (StackSender* sender = StackSender::of_this_thread()) sender->send();
}

}  // namespace prof::python
