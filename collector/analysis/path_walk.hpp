// Goes through spans, and gives each its call path.
#pragma once

#include <ranges>

#include "collector/store/paths.hpp"
#include "collector/trace/sweep.hpp"

namespace prof::analysis {

constexpr std::size_t kMaxPaths = 2'000'000;

// Finds a launch's path by going up through its parents, as far as they are in the view.
class LaunchPaths {
 public:
  LaunchPaths(const trace::View& view, store::PathTotals& paths) : view_(view), paths_(paths) {}

  store::PathId path_of(SpanId id) {
    store::PathId path = store::PathId::Root;
    chain_.clear();
    while (id != SpanId{}) {
      if (const Known& known = known_[slot_of(id)]; known.id == id) {
        path = known.path;
        break;
      }
      const std::optional<store::FoundRow> found = view_.reader().find_row(id);
      if (!found || !view_.window().overlaps(found->row().start, found->row().end)) break;
      if (chain_.size() > kMaxPaths) view_.reader().throw_corrupt("a span is its own ancestor");
      chain_.emplace_back(id, found->row().name);
      id = found->row().parent;
    }
    for (const auto& [span, name] : std::views::reverse(chain_)) {
      known_[slot_of(span)] = {.id = span, .path = path = paths_.child(path, name)};
    }
    return path;
  }

 private:
  struct Known {
    SpanId id{};
    store::PathId path{};
  };
  static constexpr unsigned kSlotBits = 12;

  static std::size_t slot_of(SpanId id) {
    return store::number(id) * 0x9e37'79b9'7f4a'7c15 >> (64 - kSlotBits);
  }

  const trace::View& view_;
  store::PathTotals& paths_;
  std::vector<Known> known_ = std::vector<Known>(1 << kSlotBits);
  std::vector<std::pair<SpanId, store::NameId>> chain_;
};

class PathWalk {
 public:
  PathWalk(const trace::View& view, store::PathTotals& paths, trace::ProgressMeter& meter)
      : view_(view), paths_(paths), launches_(view, paths), meter_(meter) {}

  // Calls visit(path, row) in order of start.
  template <class Visit>
  void walk(const Track& track, Visit visit) {
    const bool is_stream = track.kind == TrackKind::Stream;
    for (trace::Sweep sweep(view_, track.id); sweep.next(); meter_.add()) {
      const store::Row& row = sweep.event().row();
      const store::PathId parent = is_stream
                                       ? launches_.path_of(row.parent)
                                       : static_cast<store::PathId>(sweep.parent_tag().value_or(0));
      const store::PathId path = paths_.child(parent, row.name);
      visit(path, row);
      sweep.set_tag(store::number(path));
    }
  }

 private:
  const trace::View& view_;
  store::PathTotals& paths_;
  LaunchPaths launches_;
  trace::ProgressMeter& meter_;
};

// When the call that launched some device work began, or else when the work did.
inline std::int64_t launch_time(store::StoreReader& reader, const store::Row& work) {
  if (work.parent == SpanId{}) return work.start;
  const std::optional<store::FoundRow> launch = reader.find_row(work.parent);
  return launch ? launch->row().start : work.start;
}

}  // namespace prof::analysis
