// What a trace holds about memory, as plain data.
#pragma once

#include <prof/model.hpp>

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace prof {

enum class AllocatorId : std::uint32_t {};

struct AllocatorInfo {
  AllocatorId id{};
  ProcessId process{};
  std::string name;
  std::string place = "host";  // or a device, as in "cuda:0"
  // A device's own, such as cudaMalloc. It has no segments, and its addresses may be handles.
  bool is_driver = false;
  std::uint64_t capacity_bytes = 0;  // 0 if its owner did not say
  std::uint64_t offloaded_bytes = 0;
  std::int64_t warm_up_end_ns = 0;
  std::optional<std::int64_t> destroyed_ns;
  std::int64_t events = 0;
  std::int64_t failures = 0;
  std::int64_t anomalies = 0;
  // The mean bytes between samples, where its figures are estimates. 0 where it has every block.
  std::uint64_t sample_bytes = 0;

  // The number in its place. None for the host.
  [[nodiscard]] std::optional<std::int64_t> device() const;
  // As in "pool", or "pool (cuda:0)".
  [[nodiscard]] std::string label() const {
    return place == "host" ? name : name + " (" + place + ')';
  }
};

// One call in a stack. What is not known is empty, or 0.
struct Frame {
  std::string function;
  std::string file;
  std::int64_t line = 0;
  std::string module{};     // the library or the program that holds native code
  std::int64_t offset = 0;  // in the module, where there is no line
  bool is_inlined = false;  // into its caller

  // As in "model.py:41 (forward)".
  [[nodiscard]] std::string label() const;
  std::strong_ordering operator<=>(const Frame&) const = default;
};

// Who made a block.
struct Site {
  std::vector<std::string> path;  // the scopes that were open, outermost first
  std::string tag;                // with # for each number, so that "layer.7" is "layer.#"
  std::vector<Frame> stack{};     // innermost first

  [[nodiscard]] std::string scope() const { return path.empty() ? "" : path.back(); }
  [[nodiscard]] bool is_located() const { return !path.empty() || !stack.empty(); }
  // The innermost line of the user's own Python, or the nearest thing to it. Null with no stack.
  [[nodiscard]] const Frame* own_frame() const;
  // As in "forward > matmul > model.py:41 (attend) [weights]". Of a long path, only the ends.
  [[nodiscard]] std::string label() const;
  // The next few functions out from a native own_frame(), as in "parse < load < main".
  [[nodiscard]] std::string callers() const;
  // A coarser name than label(), which similar sites share: the tag, the own frame or the scope.
  [[nodiscard]] std::string owner() const;
  bool operator==(const Site&) const = default;
};

// The numbers are stored in traces.
enum class MemoryEventType : std::uint8_t { Allocate, Free, Reserve, Release, Failure };
std::string_view to_string(MemoryEventType type);

// The text is valid until the next event is read.
struct MemoryEvent {
  AllocatorId allocator{};
  ProcessId process{};
  TrackId track{};
  SpanId span{};  // the scope that was open
  std::int64_t sequence = 0;
  std::int64_t time_ns = 0;
  MemoryEventType type{};
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;  // of a Reserve or a Release, what the segment gained or lost
  std::string_view label;   // a block's tag, or the pool of a segment or a failed request
  // After it. A peak is the highest so far in the trace's window.
  std::uint64_t allocated_bytes = 0;
  std::uint64_t reserved_bytes = 0;
  std::uint64_t peak_allocated_bytes = 0;
  std::uint64_t peak_reserved_bytes = 0;

  // To the allocated bytes, or for a segment to the reserved ones.
  [[nodiscard]] std::int64_t change_bytes() const;
};

// A failure, an action of the owner, or an anomaly. docs/sql.md lists the kinds.
struct MemoryIncident {
  AllocatorId allocator{};
  std::int64_t sequence = 0;  // how many of the allocator's events came before it
  std::int64_t time_ns = 0;
  std::string kind;
  TrackId track{};
  SpanId span{};
  Site site;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::string args = "{}";  // a JSON object
};

}  // namespace prof
