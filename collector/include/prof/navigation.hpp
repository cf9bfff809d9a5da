// Finding one's way in a trace: search, what surrounds a span, and an overview. Link
// prof::collector.
#pragma once

#include <prof/kernel_groups.hpp>
#include <prof/trace.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace prof {

// A span that owns its text. An instant is one of no length.
struct SpanRecord {
  SpanId id{};
  SpanId parent{};
  ProcessId process{};
  TrackId track{};
  LaneId lane{};
  std::string name;
  Kind kind{};
  bool is_instant = false;
  bool on_device = false;
  bool finished = true;
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
  std::int64_t self_ns = 0;
  std::string args = "{}";  // a JSON object

  [[nodiscard]] std::int64_t duration_ns() const { return end_ns - start_ns; }
};

// Whole, whatever the trace's window.
std::optional<SpanRecord> find_span(const Trace& trace, SpanId id);

// Which spans and instants to look for, among those that overlap the trace's window.
struct Search {
  std::string text;               // a part of the name, with ASCII letters in either case
  std::optional<Kind> exactly{};  // then `text` is all of the name, and this its kind
  std::int64_t min_ns = 0;
  std::int64_t max_ns = INT64_MAX;
  std::vector<std::string> callers{};  // the names of its nearest ancestors, innermost first
  bool has_no_other_callers = false;   // in the window

  [[nodiscard]] bool matches(std::string_view name, Kind kind) const;
};

// Matches are in order of start, and then of id.
struct SearchPosition {
  std::int64_t start_ns = 0;
  SpanId id{};

  auto operator<=>(const SearchPosition&) const = default;
};

// In each of these, `progress` gets the number of events read so far.
std::optional<SpanRecord> find_next(const Trace& trace, const Search& search, SearchPosition after,
                                    const Progress& progress = {});
std::optional<SpanRecord> find_previous(const Trace& trace, const Search& search,
                                        SearchPosition before, const Progress& progress = {});
std::optional<SpanRecord> find_longest(const Trace& trace, const Search& search,
                                       const Progress& progress = {});

// How many have a matching name, in the whole trace.
std::int64_t summarize_matches(const Trace& trace, const Search& search,
                               const Progress& progress = {});

// The first few of a list.
template <class Item>
struct Some {
  std::vector<Item> items;
  bool has_more = false;
};

// Device work, and the call that launched it. Neither has its `args`.
struct Launch {
  SpanRecord call;
  SpanRecord work;
};

struct SpanAllocation {
  AllocatorId allocator{};
  std::int64_t sequence = 0;  // the position just after it
  std::int64_t time_ns = 0;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::string tag;
};

struct SpanDetails {
  SpanRecord span;
  Some<SpanRecord> ancestors;  // innermost first
  Some<SpanRecord> children;   // on its own track
  // For device work, its own. Otherwise what it launched, and what the spans inside it did.
  Some<Launch> launches;
  Some<SpanAllocation> allocations;  // by its thread, while it was open
  // Of a kernel: as kernel_groups_of(), and the lines of their source from where it is first named.
  Some<KernelGroupInfo> groups{};
  std::string source{};
  // Of a backward operator, the one that it is the gradient of, and the other way round.
  std::optional<SpanRecord> forward{};
  std::optional<SpanRecord> backward{};
};

// Each list has `most` items at most, and the time does not grow with the span's descendants.
std::optional<SpanDetails> span_details(const Trace& trace, SpanId id, std::size_t most = 200,
                                        const Progress& progress = {});

// One stretch of time, estimated from the zoom summaries.
struct Activity {
  double host_spans = 0;    // in a trace with none, CPU samples
  double device_share = 0;  // the time in kernels, copies and fills for each device, up to 1
  bool has_stall = false;
  bool has_unfinished = false;  // such a span ends here
};
// In `count` stretches of the same length. Of more than `most_lanes`, a sample stands for all.
std::vector<Activity> summarize_activity(const Trace& trace, std::size_t count,
                                         std::size_t most_lanes = SIZE_MAX,
                                         const Progress& progress = {});

}  // namespace prof
