#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "collector/drain/launch_table.hpp"
#include "collector/import/sorter.hpp"
#include "collector/import/source.hpp"

namespace prof::import {

// Takes a file's events in any order, and gives them to the builder as a recording would have:
// the host's in order of time, and then the devices', each joined to its launch.
//
// Times are nanoseconds on the file's own clock, within kMaxTime of its zero.
class Timeline {
 public:
  static constexpr std::int64_t kMaxTime = (std::int64_t{1} << 62) - 1;
  // The end of a span that lasts until its process's last known time.
  static constexpr std::int64_t kNever = INT64_MAX;

  enum class TrackRef : std::uint32_t {};
  enum class Layout : std::uint8_t {
    Nested,  // a span's parent is the innermost that holds all of it
    Flat,    // a span's parent is its launch, if it has one
  };

  struct Span {
    TrackRef track{};
    store::NameId name{};
    std::int64_t start = 0;
    std::int64_t end = 0;
    // On a nested track it makes the span a launch. On a flat one it names the launch.
    std::optional<std::uint64_t> correlation{};
    unsigned flags = 0;  // of a store::Row: kUnfinished, kOnDevice, kStall
    // Where the file says it, since times cannot place a span of no length.
    std::optional<std::uint16_t> depth{};
  };

  // For what the importer builds itself, such as memory events. It gets them back in order of time,
  // with the trace's time and the span that was open.
  using NoteReader = std::function<void(std::int64_t time, ProcessId process,
                                        const store::Origin& origin, std::string_view note)>;

  Timeline(const Source& source, tree::TraceBuilder& builder);

  // A process lasts from its first event to its last, unless `is_timed`. It can be changed until
  // build().
  Process& add_process(Process process, bool is_timed = false);
  // It enters the trace with its first event. It can be changed until build(), and must have its
  // process by then. Correlations count only between tracks of the same `space`.
  TrackRef add_track(Track track, Layout layout, std::uint32_t space = 0);
  Track& track(TrackRef ref) { return tracks_[store::number(ref)].track; }

  // Of spans that start together the longer is taken for the parent. With this, the earlier is.
  void trust_order() { trusts_order_ = true; }

  // `args` are JSON members, without braces.
  void add_span(const Span& span, std::string_view args);
  void add_instant(TrackRef track, store::NameId name, std::int64_t time, std::string_view args,
                   std::optional<std::uint64_t> correlation = {});
  // It belongs to the track's process.
  void add_counter(TrackRef track, store::NameId name, std::int64_t time, double value);
  // On a flat track it comes after those of all nested ones, and has its launch as its span.
  void add_note(TrackRef track, std::int64_t time, std::string_view note,
                std::optional<std::uint64_t> correlation = {});

  // One with no span and no thread.
  void add_loose_note(TrackRef track, std::int64_t time, std::string_view note);
  // The track's process was running at this time.
  void reach(TrackRef track, std::int64_t time);

  // `origin` becomes time 0. By default it is the first event. Returns the trace's last time.
  std::int64_t build(std::optional<std::int64_t> origin = {}, const NoteReader& read_note = {});
  // Once it is built.
  [[nodiscard]] std::int64_t origin() const { return origin_; }

 private:
  enum class Type : std::uint8_t { Span, Instant, Counter, Note, LooseNote };
  struct Event {
    std::int64_t end;
    std::uint64_t value;  // a correlation, or a counter's bits
    TrackRef track;
    store::NameId name;
    std::int32_t depth;  // or -1
    Type type;
    bool has_correlation;
    std::uint16_t flags;
  };
  struct Open {
    std::int64_t start;
    std::int64_t end;
  };
  struct TrackState {
    Track track;
    Layout layout;
    std::uint32_t space;
    std::int64_t first = INT64_MAX;
    std::int64_t last = INT64_MIN;
    tree::TrackBuilder* nested = nullptr;
    tree::StreamBuilder* flat = nullptr;
    std::vector<Open> open{};
  };
  struct ProcessState {
    Process* process;
    bool is_timed;
  };

  void add(std::int64_t time, const Event& event, std::string_view rest);
  std::int64_t time_processes();
  void build_nested(TrackState& state, std::int64_t time, const Event& event,
                    std::string_view rest);
  void build_flat(TrackState& state, std::int64_t time, const Event& event, std::string_view rest);
  void begin(TrackState& state, Open span, const Event& event, std::string_view args);
  static void end_innermost(TrackState& state, std::int64_t now);
  std::uint32_t launch_space(std::uint32_t space);

  const Source& source_;
  tree::TraceBuilder& builder_;
  Sorter host_events_;
  Sorter device_events_;
  std::deque<TrackState> tracks_;
  std::map<ProcessId, ProcessState> processes_;
  drain::LaunchTable launches_;
  std::map<std::uint32_t, std::uint32_t> launch_spaces_;
  const NoteReader* read_note_ = nullptr;
  bool trusts_order_ = false;
  std::int64_t origin_ = 0;
  std::uint64_t tokens_ = 0;
};

}  // namespace prof::import
