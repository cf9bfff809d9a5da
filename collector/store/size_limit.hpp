// Keeps a trace under a size, by dropping what is oldest.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <functional>

#include "collector/store/lane_writer.hpp"

namespace prof::store {

// A trace shows what is after its horizon. What is before that is dropped one move of it later, so
// that a reader of the live file has time to finish. SQLite uses the freed pages again.
class SizeLimit {
 public:
  static constexpr std::uint64_t kSmallest = 8'000'000;

  SizeLimit(const sqlite::Database& database, LaneSet& lanes, std::uint64_t bytes)
      : database_(database), lanes_(lanes), bytes_(static_cast<std::int64_t>(bytes)) {}

  [[nodiscard]] std::int64_t bytes() const { return bytes_; }
  // The most that names may take, and the same for artifacts. Neither has an age to go by.
  [[nodiscard]] std::int64_t share() const { return bytes_ / 8; }
  // The most that may be written between commits.
  [[nodiscard]] std::int64_t step() const { return bytes_ / 32; }
  [[nodiscard]] std::int64_t horizon() const { return horizon_; }

  // Something refers to the track at this time. Returns false if it may have been dropped.
  bool note_use(TrackId track, std::int64_t time);
  void note_exit(ProcessId process, std::int64_t time) { exits_.emplace_back(time, process); }

  // Before each commit, with all events up to `settled` in the file. Returns false if it is too
  // large with nothing left to drop.
  bool enforce(std::int64_t settled, const std::function<bool(TrackId)>& is_open);

 private:
  // By this time, the file had grown by this much since the mark before.
  struct Mark {
    std::int64_t time;
    std::int64_t growth;
  };

  [[nodiscard]] std::int64_t used_bytes() const;
  void move_horizon();
  void drop_events();
  void drop_memory_events();
  void drop_sources(const std::function<bool(TrackId)>& is_open);
  void drop_artifacts();

  const sqlite::Database& database_;
  LaneSet& lanes_;
  std::int64_t bytes_;
  std::int64_t horizon_ = 0;
  std::int64_t used_at_last_mark_ = 0;
  std::deque<Mark> marks_;
  absl::flat_hash_map<TrackId, std::int64_t> last_uses_;
  std::vector<std::pair<std::int64_t, ProcessId>> exits_;
};

}  // namespace prof::store
