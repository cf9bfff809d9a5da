// Reads .eh_frame, which every function has so that exceptions can pass through it. The format is
// that of the Linux Standard Base and of DWARF 5, section 6.4. A signal handler may call this.
#pragma once

#include <cstdint>
#include <span>

#include "tracer/unwind/frame_rule.hpp"

namespace prof::unwind {

// One module's tables. Nothing outside `bytes` is read.
struct FrameTables {
  std::span<const std::uint8_t> bytes;
  std::uint64_t address = 0;  // of `bytes`, as the module's code counts addresses
  std::uint64_t index = 0;    // the address of .eh_frame_hdr, or 0
};

struct FrameDescription {
  FrameRule rule{};
  std::uint64_t function = 0;  // where it starts. 0 if the tables do not cover the code
};

FrameDescription describe_frame(const FrameTables& tables, std::uint64_t pc);

// For a module with no index: the entry at `address`, which then moves on to the next.
struct FrameEntry {
  std::uint64_t address = 0;   // 0 at the end
  std::uint64_t function = 0;  // 0 for an entry that describes none
};
FrameEntry next_entry(const FrameTables& tables, std::uint64_t& address);
FrameDescription describe_frame(const FrameTables& tables, FrameEntry entry, std::uint64_t pc);

}  // namespace prof::unwind
