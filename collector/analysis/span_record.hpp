#pragma once

#include <prof/navigation.hpp>

#include "collector/trace/event_scan.hpp"

namespace prof::analysis {

// Without its `args`, which can be large.
inline SpanRecord record_of(trace::Presenter& presenter, const trace::Event& event) {
  const store::Row& row = event.row();
  const store::Name name = presenter.name(row.name);
  return {.id = event.id(),
          .parent = row.parent,
          .process = event.lane->process,
          .track = event.lane->track,
          .lane = event.lane->id,
          .name = std::string(name.text),
          .kind = name.kind,
          .is_instant = event.lane->kind == LaneKind::Instant,
          .on_device = row.has(store::Row::kOnDevice),
          .finished = !row.has(store::Row::kUnfinished),
          .start_ns = row.start,
          .end_ns = row.end,
          .self_ns = row.self()};
}

}  // namespace prof::analysis
