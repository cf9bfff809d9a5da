// What a trace holds, as plain data. Times are nanoseconds from the start of the recording.
#pragma once

#include <prof/kind.hpp>

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace prof {

// Ids start at 1. A zero id stands for "none".
enum class ProcessId : std::uint32_t {};
enum class DeviceId : std::uint32_t {};
enum class TrackId : std::uint32_t {};
enum class LaneId : std::uint32_t {};
enum class SpanId : std::uint64_t {};

// From start_ns up to, but not including, end_ns. By default all of time.
struct TimeRange {
  std::int64_t start_ns = std::numeric_limits<std::int64_t>::min();
  std::int64_t end_ns = std::numeric_limits<std::int64_t>::max();

  // Whether something that lasts from `start` to `end`, perhaps no time at all, is in the range.
  [[nodiscard]] bool overlaps(std::int64_t start, std::int64_t end) const {
    return start < end_ns && (end > start_ns || start >= start_ns);
  }
  bool operator==(const TimeRange&) const = default;
};

struct Process {
  ProcessId id{};
  ProcessId parent{};
  std::int64_t pid = 0;
  std::string name;
  std::string command;  // the name, and the first file among its arguments
  std::string host;
  std::optional<std::int64_t> rank;
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;  // the last time that it was known to run
  bool running = true;      // at the end of the trace
  std::optional<std::int64_t> exit_code;
  std::optional<std::int64_t> signal;
  std::int64_t cpu_ns = 0;
  std::int64_t peak_resident_bytes = 0;
  std::int64_t read_bytes = 0;
  std::int64_t written_bytes = 0;
};

// A device as one process used it.
struct Device {
  DeviceId id{};
  ProcessId process{};
  std::string type;  // of its plug-in, such as "cuda"
  std::int64_t ordinal = 0;
  std::string name;
  std::string properties = "{}";  // a JSON object

  // As in "cuda:0".
  [[nodiscard]] std::string label() const { return type + ':' + std::to_string(ordinal); }
};

enum class TrackKind : std::uint8_t { Thread, Stream, Step, Async };
std::string_view to_string(TrackKind kind);

struct Track {
  TrackId id{};
  ProcessId process{};
  TrackKind kind{};
  std::string name;
  std::optional<std::int64_t> tid;  // of a thread, or the number of a stream
  DeviceId device{};
};

enum class LaneKind : std::uint8_t { Span, Instant, Counter };

// One row of a timeline: events in order of time that never overlap. A track has a lane for each
// depth, and more where spans of one depth overlap.
struct Lane {
  LaneId id{};
  ProcessId process{};
  TrackId track{};  // none for the counters that prof samples
  LaneKind kind{};
  std::uint32_t depth = 0;
  std::string name;  // of a counter
};

// In Span, Instant and CounterSample the text is valid until the next event is read.
struct Span {
  SpanId id{};
  SpanId parent{};
  ProcessId process{};
  TrackId track{};
  std::string_view name;
  Kind kind{};
  std::int64_t start_ns = 0;
  std::int64_t duration_ns = 0;
  std::int64_t self_ns = 0;
  std::uint32_t depth = 0;
  bool finished = true;
  std::string_view args;  // a JSON object
};
std::ostream& operator<<(std::ostream& out, const Span& span);

struct Instant {
  ProcessId process{};
  TrackId track{};
  SpanId span{};  // the scope that was open
  std::string_view name;
  std::int64_t time_ns = 0;
  std::string_view args;
};

struct CounterSample {
  ProcessId process{};
  std::string_view name;
  std::int64_t time_ns = 0;
  double value = 0;
};

// Something that happened and is not in the trace, or not whole.
struct Loss {
  ProcessId process{};
  std::string cause;
  std::int64_t count = 0;
  std::int64_t time_ns = 0;
};

// Neighbours in a lane, merged for drawing.
struct ZoomCell {
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
  std::int64_t count = 0;
  std::int64_t busy_ns = 0;
  SpanId longest{};  // the first of the longest
  std::int64_t longest_ns = 0;
  std::uint32_t name = 0;  // of the longest: an index into Zoom::names
  bool has_unfinished = false;
  bool has_stall = false;  // a thread waited for the collector
  double lowest = 0;       // of a counter
  double highest = 0;
  double last = 0;
};

struct Zoom {
  struct Name {
    std::string text;
    Kind kind{};
  };
  std::vector<ZoomCell> cells;
  std::vector<Name> names;
};

struct TraceInfo {
  int format_version = 0;
  bool complete = false;      // false while it is recorded, and if the recording was cut short
  std::int64_t start_ns = 0;  // above 0 in a cut
  std::int64_t duration_ns = 0;
  std::int64_t tracks = 0;
  std::int64_t spans = 0;
  std::int64_t unfinished_spans = 0;
  std::int64_t device_spans = 0;
  std::int64_t instants = 0;
  std::int64_t counter_samples = 0;
  std::int64_t memory_events = 0;
  std::int64_t dropped_events = 0;  // all losses together
  std::int64_t stalls = 0;          // times that a thread waited for the collector
  std::int64_t stall_ns = 0;
  std::vector<std::string> warnings;
  std::map<std::string, std::string> properties;
};

// Long work calls this now and then. It may throw to cancel.
using Progress = std::function<void(std::int64_t done, std::int64_t total)>;

}  // namespace prof
