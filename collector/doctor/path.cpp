#include "collector/doctor/path.hpp"

#include <algorithm>
#include <functional>

namespace prof::doctor {
namespace {

// A thread that is quiet for less was not asleep.
constexpr std::int64_t kShortestSleep = 50 * kMicrosecond;
constexpr std::int64_t kLongestWakeUp = kMillisecond;
// Work that is ready starts within about this.
constexpr std::int64_t kLatency = 10 * kMicrosecond;

PathPart part_of(const Interval& span) {
  if (!span) return PathPart::Untraced;
  if (span.role == Role::Kernel) return PathPart::Compute;
  if (is_transfer(span.role)) return PathPart::Transfer;
  const bool communicates = span.role == Role::Collective || span.role == Role::Communication;
  return communicates ? PathPart::Communication : PathPart::Host;
}

class PathWalk {
 public:
  using Describe = Blame (*)(const Thread&);

  PathWalk(Timeline& timeline, TimeRange range, Describe describe, Tally& tally)
      : timeline_(timeline),
        floor_(range.start_ns),
        time_(range.end_ns),
        describe_(describe),
        tally_(tally) {}

  void run(Thread* thread, const Interval& work) {
    thread_ = thread;
    work_ = work;
    while (time_ > floor_) work_ ? follow_work() : follow_host();
  }

  std::array<std::int64_t, kPathParts.size()> by_part{};

 private:
  // From `start` to where the walk is.
  void charge(PathPart part, const Blame& blame, std::int64_t start) {
    const TimeRange range{.start_ns = std::clamp(start, floor_, time_), .end_ns = time_};
    by_part[static_cast<std::size_t>(part)] += length(range);
    tally_.add(blame, range);
    time_ = range.start_ns;
  }

  void follow_work() {
    timeline_.context.meter.add();
    const Interval work = work_;
    charge(part_of(work), Blame::of(work), work.start);
    const Interval launch = find_interval(timeline_.context, work.parent);
    work_ = timeline_.last_on(work.track, time_);
    // A call can outlast the start of its work, as a blocking copy or a graph's launch does.
    const std::int64_t launched = std::min(launch.end, time_);
    if (work_.end < launched && (work_.end <= launch.start || time_ - work_.end > kLatency))
      work_ = {};
    const std::int64_t ready = work_ ? work_.end : launched;
    if (time_ - ready > kLatency) {
      const Interval other = timeline_.last_ended_by(time_, launch ? launch.start : kNever);
      if (other.end > ready + kLatency) work_ = other;
    }
    thread_ = launch ? timeline_.thread(launch.track) : timeline_.main_thread();
    if (work_ || launch)
      charge(PathPart::Gap, {.name = Blame::kGap, .span = work.id}, work_ ? work_.end : launched);
  }

  // The device work that the thread's call was held up by, if any.
  Interval awaited_by(const Interval& call, TimeRange piece) {
    const bool may_block = call.role == Role::SyncCall || call.role == Role::CopyCall;
    if (!may_block && length(piece) < kShortestSleep) return {};
    const Interval work = timeline_.last_ended_by(piece.end_ns);
    if (work.end <= piece.start_ns) return {};
    if (call.role == Role::SyncCall || (may_block && work.parent == call.id)) return work;
    // As a launch does when the queue is full, or a free.
    const bool returns_with_it = piece.end_ns - work.end <= length(piece) / 10 + kLatency;
    return length(piece) >= kShortestSleep && returns_with_it ? work : Interval();
  }

  // Where waits are not traced: the work after which the device stopped and the thread went on.
  Interval awaited_unseen(TimeRange piece) {
    if (length(piece) < kLongestWakeUp) return {};
    const Interval work = timeline_.last_started_by(piece.end_ns);
    const std::int64_t wake_up = piece.end_ns - work.end;
    return wake_up >= 0 && wake_up <= length(piece) / 10 ? work : Interval();
  }

  void follow_host() {
    if (thread_ == nullptr) return charge(PathPart::Untraced, {}, floor_);
    for (HostWalk walk(timeline_, *thread_, {floor_, time_}); !work_ && walk.next();) {
      const Thread& thread = walk.thread();
      if (thread.call()) work_ = awaited_by(thread.call(), walk.piece());
      if (!thread.innermost()) work_ = awaited_unseen(walk.piece());
      charge(part_of(thread.innermost()), describe_(thread),
             work_ ? work_.end : walk.piece().start_ns);
    }
  }

  Timeline& timeline_;
  std::int64_t floor_;
  std::int64_t time_;
  Describe describe_;
  Tally& tally_;
  Thread* thread_ = nullptr;
  Interval work_;
};

Blame owner_of(const Thread& thread) {
  return thread.innermost() ? Blame::of(thread.innermost()) : Blame();
}

}  // namespace

// No trace says who woke a thread. It is taken to be one that fell quiet just before, and stayed
// so.
HostWalk::Handover HostWalk::find_handover(std::int64_t time) {
  const Interval& span = thread_->innermost();
  const std::int64_t since = thread_->since();
  if (time - since < kShortestSleep || span.role == Role::Operator || is_call(span.role)) return {};
  const std::int64_t woke = thread_->until() != kNever ? thread_->until() : time;
  const std::int64_t quarter = (woke - since) / 4;
  const std::int64_t wake_up = std::min(quarter, std::max(kLongestWakeUp, quarter / 4));
  const bool is_unemployed = !span && woke - since >= kLongestWakeUp;
  Handover waker;
  Handover employer;
  for (Thread* other : timeline_.busiest()) {
    if (other == thread_) continue;
    other->move_to(woke);
    if (other->since() <= since || other->previous().role == Role::PollCall) continue;
    if (woke - other->since() <= wake_up &&
        other->until() - woke >= (span ? quarter : std::min(quarter, kLongestWakeUp)) &&
        other->since() > waker.time)
      waker = {.from = other, .time = other->since()};
    if (is_unemployed && employer.from == nullptr &&
        (other == timeline_.main_thread() || since == kLongAgo))
      employer = {.from = other, .time = time};
  }
  return waker.from != nullptr ? waker : employer;
}

bool HostWalk::next() {
  const std::int64_t time = piece_.start_ns;
  if (time <= floor_) return false;
  thread_ = next_thread_;
  thread_->move_to(time);
  Handover handover = timeline_.busiest().size() > 1 ? find_handover(time) : Handover();
  if (handover.from != nullptr && handover.time >= time) {
    thread_ = handover.from;
    thread_->move_to(time);
    handover = find_handover(time);
    if (handover.time >= time) handover = {};
  }
  next_thread_ = handover.from != nullptr ? handover.from : thread_;
  piece_ = {.start_ns = std::max({floor_, thread_->since(), handover.time}), .end_ns = time};
  return true;
}

CriticalPath critical_path(Timeline& timeline, TimeRange range, std::size_t owners) {
  CriticalPath path{.range = range};
  const std::int64_t end = path.range.end_ns;
  Thread* last_thread = nullptr;
  std::int64_t last_time = kLongAgo;
  for (Thread* thread : timeline.busiest()) {
    thread->move_to(end);
    // A scope that a background thread never left was not waited for.
    const Interval& span = thread->innermost();
    const bool is_active = span && (span.finished || thread == timeline.main_thread());
    const std::int64_t time = is_active ? end : thread->since();
    if (last_thread != nullptr && time <= last_time) continue;
    last_thread = thread;
    last_time = time;
  }
  const Interval work = timeline.last_started_by(end);
  Tally tally;
  PathWalk walk(timeline, path.range, owner_of, tally);
  walk.run(last_thread, work.end >= end ? work : Interval());
  path.by_part = walk.by_part;
  path.owners = tally.largest(timeline.context, owners);
  return path;
}

void add_path(Timeline& timeline, TimeRange range, const Interval& work, Tally& tally) {
  PathWalk(timeline, range, Blame::operation, tally).run(timeline.main_thread(), work);
}

}  // namespace prof::doctor
