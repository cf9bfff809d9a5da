#include "collector/drain/phase_track.hpp"

#include <algorithm>
#include <utility>

#include "tracer/wire/python_calls.hpp"

namespace prof::drain {

void PhaseTrack::add_forward(const Operator& forward) {
  constexpr std::size_t kMostKept = 1 << 16;
  end_backward();
  if (forward_.size() < kMostKept) return forward_.push_back(forward);
  forward_.back().end = forward.end;
  forward_.back().node = std::max(forward_.back().node, forward.node);
}

void PhaseTrack::add_backward(const Operator& backward) {
  if (!backward_) backward_ = backward;
  backward_->end = backward.end;
  backward_->node = std::min(backward_->node, backward.node);
}

void PhaseTrack::load_data(std::int64_t time) {
  end_backward();
  // In training, the next batch may be fetched between a forward pass and its backward one.
  if (backward_passes_ == 0) store_forward(0);
  first_start_ = first_start_.value_or(time);
}

std::optional<std::int64_t> PhaseTrack::end_step() {
  end_backward();
  if (std::exchange(step_has_backward_, false)) forward_.clear();
  store_forward(0);
  return first_start_;
}

void PhaseTrack::close(std::int64_t time) {
  end_backward();
  store_forward(0);
  if (track_ != nullptr) builder_.close_track(*track_, time);
}

void PhaseTrack::end_backward() {
  const std::optional<Operator> pass = std::exchange(backward_, std::nullopt);
  if (!pass) return;
  store_forward(pass->node != wire::kNoSequence ? pass->node : 0);
  store(Kind::Backward, pass->start, pass->end);
  ++backward_passes_;
  step_has_backward_ = true;
}

void PhaseTrack::store_forward(std::uint64_t from_node) {
  const auto first =
      std::ranges::find_if(forward_, [&](const Operator& one) { return one.node >= from_node; });
  if (first != forward_.end()) store(Kind::Forward, first->start, forward_.back().end);
  forward_.clear();
}

void PhaseTrack::store(Kind phase, std::int64_t start, std::int64_t end) {
  if (track_ == nullptr)
    track_ = &builder_.add_track({.process = process_, .kind = TrackKind::Async, .name = "phases"});
  first_start_ = first_start_.value_or(start);
  track_->begin(builder_.intern(to_string(phase), phase), start, ++count_);
  track_->end_innermost(end);
}

}  // namespace prof::drain
