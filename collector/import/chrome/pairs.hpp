#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <vector>

#include "collector/import/chrome/dialect.hpp"
#include "collector/import/sorter.hpp"

namespace prof::import::chrome {

// Joins begins to their ends, in order of time whatever their order in the file.
class Pairs {
 public:
  Pairs(const Source& source, Context& context);

  // Of a thread: phases B and E. `span` has no end yet.
  void begin(const Event& event, const Timeline::Span& span, std::string_view args);
  void end(const Event& event);
  // Phases b, e, S and F.
  void add_async(const Event& event, store::NameId name, std::string_view args);

  // Gives the timeline its spans. Returns the tracks and times of the E events that end nothing.
  struct Unmatched {
    std::int64_t count = 0;
    std::int64_t first_time = 0;
  };
  std::map<TrackRef, Unmatched> finish();

 private:
  struct Half {
    std::uint64_t key;  // what the two halves share
    Timeline::Span span;
    TrackRef nested_track;  // of an async one, if others with its id are inside or around it
    bool is_begin;
    bool is_async;
    bool has_name;
    bool is_nested;
  };
  struct Open {
    Half half;
    std::string args;
  };

  void add(const Half& half, std::string_view args);
  void close(const Half& end, std::string_view args);
  void emit(Open& open, std::int64_t end);
  void give_up_open();

  Context& context_;
  Sorter sorter_;
  absl::flat_hash_map<std::uint64_t, std::vector<Open>> open_;
  std::size_t open_bytes_ = 0;
  std::map<TrackRef, Unmatched> unmatched_;
};

}  // namespace prof::import::chrome
