#include "collector/drain/phase_track.hpp"

namespace prof::drain {

void PhaseTrack::add_operator(Kind phase, std::int64_t start, std::int64_t end) {
  if (open_ != phase) {
    end_phase();
    if (track_ == nullptr) {
      track_ =
          &builder_.add_track({.process = process_, .kind = TrackKind::Async, .name = "phases"});
    }
    track_->begin(builder_.intern(to_string(phase), phase), start, ++count_);
    open_ = phase;
  }
  last_end_ = end;
}

void PhaseTrack::end_phase() {
  if (std::exchange(open_, std::nullopt)) track_->end_innermost(last_end_);
}

void PhaseTrack::close(std::int64_t time) {
  end_phase();
  if (track_ != nullptr) builder_.close_track(*track_, time);
}

}  // namespace prof::drain
