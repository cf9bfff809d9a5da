// The records in a chunk. Begin and end are in <prof/detail/abi.h>, since programs inline them.
#pragma once

#include <prof/detail/abi.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>

namespace prof::wire {

// Covers the records, the pool and the handshake. Any change to them needs a new number.
constexpr std::uint32_t kVersion = 4;

enum class Tag : std::uint8_t {
  Begin = PROF_DETAIL_TAG_BEGIN,
  End = PROF_DETAIL_TAG_END,
  Extended = 3,  // payload: | words that follow: 16 | Type: 6 |
};

// "Text" below is what the thread's latest Text records add up to.
enum class Type : std::uint8_t {
  Text,          // bytes follow; the time field holds | offset: 20 | size: 20 |
  ForgetNames,   // the thread's run-time names start afresh
  DefineName,    // slot, kind; text
  BeginRange,    // name
  EndToken,      // token
  Arg,           // token (0: the next instant), ArgHeader, bits; text for a string or a list
  InstantArgs,   // the arguments of an instant start here
  Instant,       // name, number of arguments
  Counter,       // name, bits of a double
  Metric,        // the same, for a counter of the whole process
  Step,          // its number in the process, and whether a framework implied it
  Stall,         // ticks spent waiting for the collector, up to the record's time
  NameThread,    // tid; text
  UnmatchedEnd,  //
  TextCut,       //
  Trigger,       // text: the reason
  StackArg,      // token; it takes the thread's stack
  MessagePart,   // its offset in the message; text
  Artifact,      // the size of the message that the parts make up, as in artifact_message.hpp
  // From device plug-ins. A source is the number of one in its process.
  Launch,        // source, correlation
  Work,          // text: a prof_work, for the next DefineName of kWorkKind
  Activity,      // work, correlation, start, end
  LongActivity,  // the same, then queued, submitted, completed, bytes, handle, graph node
  Source,        // source; text: its device type
  ClockPair,     // source, device, device time, monotonic time
  NodeCaptured,  // source, node
  NodeCloned,    // source, node, original
  DeviceInfo,    // source, device; text: a prof_device_info
  DeviceUsage,   // source, device, used bytes, busy percent
  DeviceLoss,    // prof_device_loss, count
  Recording,     // whether it is on from here, by the process's own choice
  Warning,       // text
  // From allocators: the first words of a MemoryRecord, whose others are 0.
  Free,      //
  Allocate,  //
  Memory,    // all of them
  Stack,     // frames follow, after as many of the thread's last ones as the time field says
  Sample,    // how many samples have the thread's stack
  // From Python.
  Members,      // text: the arguments, for the next DefineName of kDescribedKind
  PythonFrame,  // frame, line; text: its function, a NUL, and its file
  PythonStack,  // as Stack
  Autograd,     // token, the number of a node of PyTorch's, flags
};

// The words that follow a record's first. Text and the stacks have any number.
constexpr std::size_t fields_of(Type type) {
  using enum Type;
  if (type == LongActivity) return 10;
  if (type == Memory) return 5;
  if (type == Allocate || type == Activity || type == ClockPair || type == DeviceUsage) return 4;
  if (type == Arg || type == NodeCloned || type == Autograd) return 3;
  for (const Type two : {Free, DefineName, Instant, Counter, Metric, Launch, NodeCaptured,
                         DeviceInfo, DeviceLoss, PythonFrame, Step}) {
    if (type == two) return 2;
  }
  for (const Type one : {BeginRange, EndToken, StackArg, MessagePart, Artifact, Stall, NameThread,
                         Source, Recording, Sample}) {
    if (type == one) return 1;
  }
  return 0;
}
constexpr std::size_t kMaxFields = fields_of(Type::LongActivity);

// The others have 0 for a time, and count as of the thread's latest record.
constexpr bool is_timed(Type type) {
  using enum Type;
  return type != ForgetNames && type != DefineName && type != InstantArgs && type != NameThread &&
         type != TextCut && type != Launch && type != Work && type != Members &&
         type != PythonFrame;
}

// In a Recording record, which is then for a Profiler: its first step begins here.
constexpr std::uint64_t kProfilerStarted = 2;

// The switches of a recording that leaves nothing out up to `level`.
constexpr std::uint32_t all_switches(prof_level level) {
  return ((2U << level) - 1) | PROF_DETAIL_STEPS | PROF_DETAIL_DEVICES | PROF_DETAIL_MEMORY |
         PROF_DETAIL_DETAILS;
}

struct ArgHeader {
  std::uint32_t key;
  std::uint16_t type;
  std::uint16_t append;
};
static_assert(sizeof(ArgHeader) == sizeof(std::uint64_t));

// A name below this is a slot of the thread's run-time names; the rest index the static names.
constexpr std::uint32_t kNameSlots = 8192;

// In place of a kind, for the key of an argument or for a label.
constexpr std::uint32_t kKeyKind = 256;
// Plus a source, for device work.
constexpr std::uint32_t kWorkKind = 512;
constexpr std::uint32_t kMaxSources = 64;
// Of a static name that describes a module.
constexpr std::uint32_t kModuleKind = 1024;
// Plus a kind, and perhaps the next, for a Description.
constexpr std::uint32_t kDescribedKind = 2048;
constexpr std::uint32_t kLocatedKind = 4096;

constexpr std::size_t kMaxTextBytes = 256 << 10;
constexpr unsigned kTextSizeBits = 20;
constexpr unsigned kTypeBits = 6;

// Chunks take their first tokens this far apart, so the inline end can tell by one subtraction
// that a token is from its own chunk.
constexpr std::uint64_t kTokensPerChunk = std::uint64_t{2} << PROF_DETAIL_PAYLOAD_BITS;

constexpr std::uint64_t make_word(Tag tag, std::uint64_t payload, std::uint64_t time) {
  return time << PROF_DETAIL_TIME_SHIFT | payload << PROF_DETAIL_TAG_BITS |
         static_cast<std::uint64_t>(tag);
}

constexpr std::uint64_t make_extended(Type type, std::uint64_t words, std::uint64_t time) {
  return make_word(Tag::Extended, words << kTypeBits | static_cast<std::uint64_t>(type), time);
}

constexpr std::uint64_t low_bits(std::uint64_t word, unsigned bits) {
  return word & ((std::uint64_t{1} << bits) - 1);
}

constexpr Tag tag_of(std::uint64_t word) {
  return static_cast<Tag>(low_bits(word, PROF_DETAIL_TAG_BITS));
}

constexpr std::uint32_t payload_of(std::uint64_t word) {
  return static_cast<std::uint32_t>(
      low_bits(word >> PROF_DETAIL_TAG_BITS, PROF_DETAIL_PAYLOAD_BITS));
}

constexpr std::uint64_t time_of(std::uint64_t word) { return word >> PROF_DETAIL_TIME_SHIFT; }

}  // namespace prof::wire
