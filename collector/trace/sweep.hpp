#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "collector/trace/event_scan.hpp"

namespace prof::trace {

// Goes through a track's spans in order of start, each parent before its children. The caller can
// give a span a tag, and gets it back with each of its children.
class Sweep {
 public:
  Sweep(const View& view, TrackId track) : Sweep(view, view.reader().lanes_of(track)) {}
  // The lanes are in order of depth.
  Sweep(const View& view, const std::vector<store::LaneInfo>& lanes);

  bool next();
  [[nodiscard]] Event event() const {
    return {.lane = &current_->lane,
            .chunk = current_->slice.chunk.get(),
            .index = current_->slice.first};
  }

  // Empty for a root, and where the parent is outside the window.
  [[nodiscard]] std::optional<std::uint32_t> parent_tag() const;
  void set_tag(std::uint32_t tag);

 private:
  struct Tagged {
    SpanId id;
    std::int64_t end_ns;
    std::uint32_t tag;
  };
  struct Source {
    store::LaneInfo lane;
    LaneCursor cursor;
    Slice slice{};  // its first row is the lane's next; none until that is needed
    // The latest span, after any that ended just as it began: their last children may follow it.
    std::vector<Tagged> tagged{};
    std::size_t first_above = 0;  // the sources one level up
    std::size_t last_above = 0;
  };
  struct Turn {
    std::int64_t start_ns;
    std::size_t source;  // sources are in order of depth

    auto operator<=>(const Turn&) const = default;
  };

  std::optional<std::int64_t> next_start(Source& source) const;
  void replace_first_turn(Turn turn);

  const View& view_;
  std::vector<Source> sources_;
  std::vector<Turn> turns_;  // a heap, earliest first
  Source* current_ = nullptr;
};

}  // namespace prof::trace
