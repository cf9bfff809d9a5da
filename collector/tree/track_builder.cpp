#include "collector/tree/track_builder.hpp"

namespace prof::tree {
namespace {

using store::LaneWriter;
using store::NameId;
using store::Row;

// A scope that outlives the one it began in does not nest in it, so it moves up a level. One that
// already has stored children cannot, and leaves a hole in the depths. Such scopes overtaking each
// other would deepen the tree without end, so past this many holes they are set apart and take
// no more children.
constexpr std::uint32_t kMaxHoles = 32;

}  // namespace

TrackBuilder::TrackBuilder(store::StoreWriter& store, store::PathTotals& paths, Track track)
    : paths_(paths),
      frames_(1),
      counters_(store.lanes(), track.process, track.id),
      store_(store),
      track_(std::move(track)) {
  top_ = frames_.data();
}

void TrackBuilder::announce() {
  if (!std::exchange(announced_, true)) store_.put(track_);
}

void TrackBuilder::rename(std::string_view name) {
  if (name == track_.name) return;
  track_.name = name;
  if (announced_) store_.put(track_);
}

LaneWriter& TrackBuilder::open_lane(LaneKind kind, std::uint32_t depth) {
  announce();
  return *all_lanes_.emplace_back(&store_.lanes().open(
      {.process = track_.process, .track = track_.id, .kind = kind, .depth = depth}));
}

LaneWriter& TrackBuilder::lease_lane(std::uint32_t depth, std::int64_t start) {
  if (depth >= spare_lanes_.size()) return open_lane(LaneKind::Span, depth);
  std::vector<LaneWriter*>& spare = spare_lanes_[depth];
  const auto fits = std::find_if(spare.rbegin(), spare.rend(),
                                 [=](const LaneWriter* lane) { return lane->end_ns() <= start; });
  if (fits == spare.rend()) return open_lane(LaneKind::Span, depth);
  LaneWriter& lane = **fits;
  spare.erase(std::next(fits).base());
  return lane;
}

void TrackBuilder::return_lane(LaneWriter& lane) {
  if (lane.depth() >= spare_lanes_.size()) spare_lanes_.resize(lane.depth() + 1);
  std::vector<LaneWriter*>& spare = spare_lanes_[lane.depth()];
  spare.insert(std::ranges::upper_bound(spare, lane.id(), std::greater(), &LaneWriter::id), &lane);
}

void TrackBuilder::store_with_args(Frame& frame, std::int64_t end, std::int64_t in_children) {
  frame.lane->append(frame.row(end, in_children), frame.args_text());
  frame.args->clear();
}

bool TrackBuilder::prepare_depth(std::uint32_t depth) {
  if (depth >= kMaxDepth) return false;
  if (depth >= nested_lanes_.size()) {
    const std::ptrdiff_t top = top_ - frames_.data();
    nested_lanes_.resize(depth + 1);
    frames_.resize(depth + 2);
    top_ = frames_.data() + top;
  }
  nested_lanes_[depth] = &lease_lane(depth, last_time_);
  return true;
}

bool TrackBuilder::begin_apart(NameId name, std::int64_t time, std::uint64_t token) {
  if (apart_.size() >= kMaxOverlapping) return false;
  const auto [entry, is_new] = apart_.try_emplace(token);
  if (!is_new) return false;
  Frame& frame = entry->second;
  frame.start = advance(time);
  frame.lane = &lease_lane(0, frame.start);
  frame.name = name;
  frame.path = paths_.child(store::PathId::Root, name);
  return true;
}

TrackBuilder::Frame* TrackBuilder::find_nested(std::uint64_t token) {
  Frame* const end = top_ + 1;
  Frame* found = std::ranges::lower_bound(frames_.data() + 1, end, token, {}, &Frame::token);
  return found != end && found->token == token ? found : nullptr;
}

bool TrackBuilder::end_out_of_order(std::uint64_t token, std::int64_t time) {
  if (Frame* frame = find_nested(token)) {
    advance(time);
    end_nested(frame, std::max(time, frame->start));
    return true;
  }
  const auto found = apart_.find(token);
  if (found == apart_.end()) return false;
  advance(time);
  Frame& frame = found->second;
  const std::int64_t end = std::max(time, frame.start);
  store(frame, end, frame.in_children);
  return_lane(*frame.lane);
  apart_.erase(found);
  return true;
}

void TrackBuilder::end_innermost_later(std::int64_t now, std::int64_t end) {
  Frame& frame = *top_--;
  unlink(frame);
  top_->in_children += advance(now) - frame.credited_until;
  top_->is_referred_to = true;
  // The time from now on is the self time of the span that outlasts it, and is counted only there.
  store(frame, end, frame.in_children + end - now);
  return_lane(*std::exchange(nested_lanes_[frame.child_depth - 1], nullptr));
}

// Each moment stays the self time of the innermost span that is open at it.
void TrackBuilder::end_nested(Frame* frame, std::int64_t time) {
  for (const Frame* above = top_; above >= frame; --above) unlink(*above);
  if (frame != top_ && time > frame[1].credited_until) {
    frame->in_children += time - std::exchange(frame[1].credited_until, time);
  }
  // An end that is reported late leaves behind children from after it.
  const std::int64_t busy_until = std::max(time, frame->start + frame->in_children);
  frame[-1].in_children += std::max<std::int64_t>(busy_until - frame->credited_until, 0);
  store(*frame, time, frame->in_children);

  frame[-1].is_referred_to = true;

  std::rotate(frame, frame + 1, top_ + 1);
  --top_;
  const bool can_move =
      std::none_of(frame, top_ + 1, [](const Frame& above) { return above.is_referred_to; });
  for (Frame* above = frame; above <= top_; ++above) {
    const bool is_recursive = link(*above);
    if (can_move) move_up(*above, is_recursive);
  }

  const auto holes_below = [this](const Frame* at) {
    return at->child_depth - static_cast<std::uint32_t>(at - frames_.data());
  };
  if (holes_below(top_) <= kMaxHoles || apart_.size() >= kMaxOverlapping) return;
  Frame* lowest = top_;
  while (holes_below(lowest - 1) > 0) --lowest;
  set_apart(lowest, last_time_);
}

// Nothing stored has its id yet, so it can take another.
void TrackBuilder::move_up(Frame& frame, bool is_recursive) {
  const Frame& parent = (&frame)[-1];
  LaneWriter*& lane = nested_lanes_[parent.child_depth];
  if (lane != nullptr && lane->end_ns() > frame.start) return_lane(*std::exchange(lane, nullptr));
  if (lane == nullptr) lane = &lease_lane(parent.child_depth, frame.start);
  place(frame, parent);
  frame.flags = is_recursive ? Row::kRecursive : 0;
}

void TrackBuilder::set_apart(Frame* lowest, std::int64_t time) {
  for (; top_ >= lowest; --top_) {
    unlink(*top_);
    top_[-1].in_children += time - top_->credited_until;
    top_[-1].is_referred_to = true;
    nested_lanes_[top_->child_depth - 1] = nullptr;
    const std::uint64_t token = top_->token;
    if (apart_.contains(token)) {  // Only damaged input repeats a token.
      store(*top_, time, top_->in_children);
    } else {
      apart_.emplace(token, std::move(*top_));
    }
  }
}

std::optional<NameId> TrackBuilder::innermost_name_outside_launches() const {
  const Frame* frame = top_;
  while ((frame->flags & Row::kLaunch) != 0) --frame;
  return frame != frames_.data() ? std::optional(frame->name) : std::nullopt;
}

ArgList* TrackBuilder::args_of(std::uint64_t token) {
  Frame* frame = top_->token == token && top_ != frames_.data() ? top_ : find_nested(token);
  if (frame == nullptr) {
    const auto found = apart_.find(token);
    if (found == apart_.end()) return nullptr;
    frame = &found->second;
  }
  if (!frame->args) frame->args = std::make_unique<ArgList>();
  return frame->args.get();
}

void TrackBuilder::instant(NameId name, std::int64_t time, std::string_view args) {
  if (instants_ == nullptr) instants_ = &open_lane(LaneKind::Instant, 0);
  time = advance(time);
  top_->is_referred_to = true;
  instants_->append({.start = time, .end = time, .parent = top_->id, .name = name}, args);
}

void TrackBuilder::counter(NameId name, std::int64_t time, double value) {
  announce();
  counters_.add(name, advance(time), value);
}

void TrackBuilder::for_each_open(std::int64_t time, const OpenVisitor& visit) const {
  time = std::max(time, last_time_);
  const auto visit_frame = [&](const Frame& frame, std::int64_t in_open_child) {
    Row row = frame.row(time, frame.in_children + in_open_child);
    row.bits |= Row::kUnfinished;
    visit(*frame.lane, row, frame.path, frame.args_text());
  };
  for (const Frame* frame = frames_.data() + 1; frame <= top_; ++frame) {
    visit_frame(*frame, frame != top_ ? time - frame[1].credited_until : 0);
  }
  for (const auto& [token, frame] : apart_) visit_frame(frame, 0);
}

void TrackBuilder::close(std::int64_t time) {
  for_each_open(
      time, [this](LaneWriter& lane, const Row& row, store::PathId path, std::string_view args) {
        paths_.add(path, row);
        lane.append(row, args);
      });
  for (LaneWriter* lane : all_lanes_) store_.lanes().close(*lane);
  counters_.close();
}

}  // namespace prof::tree
