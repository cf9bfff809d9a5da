#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "collector/drain/phase_track.hpp"
#include "collector/tree/trace_builder.hpp"

namespace prof::drain {

// The events that involve more than one thread of a process: ranges, steps, phases, and the ends
// and arguments of spans begun elsewhere. Threads are read one after another, so these wait here
// until they can be put in order of time.
class ProcessEvents {
 public:
  struct Steps {
    std::uint64_t first = 0;   // the number in the process of the one that the trace calls 0
    std::int64_t slow_ns = 0;  // a longer one is a trigger; 0 for none
  };

  // Tokens below `first_token` may have begun before the recording did.
  ProcessEvents(tree::TraceBuilder& builder, ProcessId process, std::uint64_t first_token,
                Steps steps)
      : builder_(builder),
        process_(process),
        first_token_(first_token),
        step_options_(steps),
        phases_(builder, process) {}

  [[nodiscard]] tree::TraceBuilder& builder() const { return builder_; }
  [[nodiscard]] ProcessId process() const { return process_; }
  void lose(std::string_view cause, std::int64_t time, std::int64_t count = 1) {
    builder_.lose(process_, cause, count, time);
  }

  tree::TrackBuilder& add_thread(std::uint32_t tid, bool is_aside);
  // A thread that leaves scopes open keeps its track, since another may still end them.
  void retire_thread(tree::TrackBuilder& track, std::int64_t time);

  void note_first_event(std::int64_t time) { first_event_ = std::min(first_event_, time); }
  // A span was left out, so one end that matches nothing is to be expected.
  void note_skipped_begin() { ++skipped_begins_; }

  void begin_range(store::NameId name, std::int64_t time, std::uint64_t token,
                   std::string_view args = {});
  void end(std::uint64_t token, std::int64_t time);
  void set_arg(std::uint64_t token, std::int64_t time, const tree::Arg& arg);
  // The first that a framework implies begins with its first phase, and not with the imports.
  void step(std::int64_t time, std::uint64_t number, bool is_implied);
  void add_to_phase(Kind phase, const PhaseTrack::Operator& one);
  void load_data(std::int64_t time);
  // A step whose start was not recorded counts from here.
  void resume(std::int64_t time);

  // Every event before `horizon` has been read.
  void apply_before(std::int64_t horizon);
  // Applies the rest, and closes the tracks.
  void close(std::int64_t horizon, std::int64_t time);

 private:
  enum class Type : std::uint8_t {
    BeginRange,
    Arg,
    End,
    Step,
    ImpliedStep,
    Resume,
    Forward,
    Backward,
    LoadData
  };
  struct StoredArg {
    std::string key;
    std::string value;
    bool append;
  };
  struct Event {
    std::int64_t time;
    std::uint64_t token = 0;  // or the number of a step, or the start of an operator
    std::uint64_t node = 0;   // of an operator
    std::unique_ptr<StoredArg> arg{};
    store::NameId name{};
    Type type;
  };

  void apply(std::int64_t until, std::int64_t horizon);
  // Returns false if no open span has the event's token.
  bool apply(const Event& event);
  void apply_begin(const Event& begin);
  bool apply_end(const Event& end);
  void count_unmatched(const Event& end);
  void apply_step(std::int64_t time, std::uint64_t number, bool is_implied);
  tree::TrackBuilder& track(tree::TrackBuilder*& slot, TrackKind kind, const char* name);
  template <class Try>
  bool on_any_track(Try attempt);

  tree::TraceBuilder& builder_;
  ProcessId process_;
  std::uint64_t first_token_;
  Steps step_options_;
  PhaseTrack phases_;
  std::vector<Event> waiting_;
  std::map<TrackId, tree::TrackBuilder*> threads_;
  std::set<TrackId> retired_;
  bool has_warned_of_moved_scopes_ = false;
  tree::TrackBuilder* ranges_ = nullptr;
  tree::TrackBuilder* steps_ = nullptr;
  std::optional<store::NameId> step_name_;
  std::uint64_t step_count_ = 0;
  std::uint64_t last_step_ = 0;
  std::optional<std::int64_t> resumed_at_;
  std::int64_t first_event_ = INT64_MAX;
  std::uint64_t skipped_begins_ = 0;
};

}  // namespace prof::drain
