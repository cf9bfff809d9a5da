// Matches collectives across ranks, to see who waits for whom.
#pragma once

#include "collector/doctor/steps.hpp"

namespace prof::doctor {

// A process that has spans.
struct Patient {
  Patient(Context& context, Process its, std::vector<Track> own)
      : process(std::move(its)),
        tracks(std::move(own)),
        timeline(context, process.pid, tracks),
        steps(context, process.id) {
    timeline.release();
  }

  Process process;
  std::vector<Track> tracks;
  Timeline timeline;
  Steps steps;
  TimeRange steady = steps.steady(timeline);
};

struct RankVerdict {
  std::vector<RankWaits> ranks;
  std::optional<Finding> straggler;  // with its process and rank
};

RankVerdict examine_ranks(Context& context, std::deque<Patient>& patients);

}  // namespace prof::doctor
