#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <optional>
#include <string>

#include "collector/import/tables.hpp"
#include "collector/import/timeline.hpp"

namespace prof::import::nsys {

// What all of an export's tables refer to: its strings, processes and threads.
//
// A global id has the thread in its low 24 bits, the process in the next 24, and then the machine.
class Session {
 public:
  static constexpr std::int64_t tid_of(std::int64_t global) { return global & 0xff'ffff; }
  static constexpr std::int64_t process_key(std::int64_t global) { return global >> 24; }

  Session(const Source& source, tree::TraceBuilder& builder);

  tree::TraceBuilder& builder() { return builder_; }
  Timeline& timeline() { return timeline_; }
  TableRows rows(const char* table) { return {database_, table}; }

  // Empty if the export lacks it.
  std::string string(std::optional<std::int64_t> id);

  // These are added as they are first asked for: an export lists all that ran on the machine.
  Process& process(std::int64_t global);
  Timeline::TrackRef thread(std::int64_t global);
  // One more track of the process. `name` must be a literal.
  Timeline::TrackRef async_track(std::int64_t global, std::string_view name);
  Timeline::TrackRef add_track(Track track, Timeline::Layout layout);
  void name_thread(std::int64_t global, std::string name) {
    given_names_[global] = std::move(name);
  }

  // With the row's times. None if it ends before it starts, which is counted for a warning.
  std::optional<Timeline::Span> span_of(TableRows& row);

  // Returns the trace's last time.
  std::int64_t build(const Timeline::NoteReader& read_note);

 private:
  void name_processes();
  void name_threads();

  tree::TraceBuilder& builder_;
  sqlite::Database database_;
  sqlite::Database strings_;
  Timeline timeline_;
  absl::flat_hash_map<std::int64_t, Process*> processes_;
  absl::flat_hash_map<std::int64_t, Timeline::TrackRef> threads_;
  absl::flat_hash_map<std::pair<std::int64_t, std::string_view>, Timeline::TrackRef> async_tracks_;
  absl::flat_hash_map<std::int64_t, std::string> given_names_;
  std::map<std::string, std::int64_t> backward_rows_;
};

// 0 stands for none.
inline std::optional<std::uint64_t> correlation_of(TableRows& row) {
  const auto id = row.number<std::uint64_t>("correlationId");
  return id != 0 ? std::optional(id) : std::nullopt;
}

}  // namespace prof::import::nsys
