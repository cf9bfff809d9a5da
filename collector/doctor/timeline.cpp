#include "collector/doctor/timeline.hpp"

#include <algorithm>
#include <functional>

namespace prof::doctor {
namespace {

// Deeper spans count as their ancestors.
constexpr std::uint32_t kMaxDepth = 256;
constexpr std::size_t kMaxBusiest = 64;
constexpr std::size_t kMaxHeldBytes = 192 << 20;

// What the index says of a track.
struct Survey {
  std::vector<store::LaneInfo> lanes;
  TimeRange extent{.start_ns = kNever, .end_ns = kLongAgo};
  std::int64_t spans = 0;
};

bool is_wanted(Context& context, const Track& track, const store::ChunkRef& first) {
  const store::ChunkPtr chunk = context.reader.load(first, true);
  const auto is = [&](Role role) {
    return [&context, role](const store::Row& row) { return context.role_of(row.name) == role; };
  };
  if (track.kind == TrackKind::Stream)
    return std::ranges::any_of(chunk->rows, [](auto& row) { return row.has(row.kOnDevice); });
  // A thread waits for a collective that has a track of its own as it would for another thread.
  if (track.kind == TrackKind::Async)
    return std::ranges::any_of(chunk->rows, is(Role::Communication));
  return !std::ranges::all_of(chunk->rows, is(Role::Ignored));
}

Survey survey(Context& context, const Track& track) {
  Survey found;
  if (track.kind == TrackKind::Step) return found;
  store::StoreReader& reader = context.reader;
  for (const store::LaneInfo& lane : reader.lanes_of(track.id)) {
    if (lane.kind != LaneKind::Span || lane.depth >= kMaxDepth) continue;
    const std::int64_t first = reader.first_chunk(lane.id);
    const std::int64_t count = reader.chunk_count(lane.id) - first;
    if (count <= 0) continue;
    const store::ChunkRef head = reader.chunk_at(lane.id, first);
    if (found.lanes.empty() && !is_wanted(context, track, head)) return found;
    found.lanes.push_back(lane);
    found.spans += count * static_cast<std::int64_t>(head.count);
    found.extent.start_ns = std::min(found.extent.start_ns, head.start_ns);
    found.extent.end_ns =
        std::max(found.extent.end_ns, reader.chunk_at(lane.id, first + count - 1).end_ns);
  }
  return found;
}

template <class Item>
std::vector<Item> heaviest(std::vector<std::pair<std::int64_t, Item>> weighed) {
  std::ranges::stable_sort(weighed, std::greater(), [](const auto& one) { return one.first; });
  std::vector<Item> items;
  for (const auto& [weight, item] : weighed) {
    if (items.size() < kMaxBusiest) items.push_back(item);
  }
  return items;
}

// A stream runs its work in the order of the launches, so this is a search.
Interval last_launched_before(Context& context, LaneReader& lane, std::int64_t time) {
  Interval last = lane.before(time);
  std::int64_t next = lane.next_start();
  std::int64_t too_late = kNever;
  for (std::int64_t reach = 0; next < too_late;) {
    const Interval work = lane.before(next + std::min(reach, (too_late - next) / 2) + 1);
    const Interval launch = find_interval(context, work.parent);
    if (launch && launch.start < time) {
      last = work;
      next = lane.next_start();
      reach = std::min(2 * reach + kMicrosecond, kNever);
    } else {
      too_late = work.start;
    }
  }
  return last;
}

Interval last_of(const std::vector<LaneReader*>& lanes, std::int64_t time) {
  Interval last;
  for (LaneReader* lane : lanes) {
    if (const Interval span = lane->before(time); span.end > last.end) last = span;
  }
  return last;
}

}  // namespace

Interval interval_of(Context& context, const trace::Event& event) {
  const store::Row& row = event.row();
  return {.id = event.id(),
          .parent = row.parent,
          .track = event.lane->track,
          .name = row.name,
          .role = context.role_of(row.name),
          .finished = !row.has(store::Row::kUnfinished),
          .start = row.start,
          .end = row.end};
}

Interval find_interval(Context& context, SpanId id) {
  const auto found = id != SpanId{} ? context.reader.find_row(id) : std::nullopt;
  if (!found) return {};
  const store::LaneInfo lane = context.reader.lane(found->chunk->lane);
  return interval_of(context, {.lane = &lane, .chunk = found->chunk.get(), .index = found->index});
}

LaneReader::LaneReader(Timeline& timeline, const store::LaneInfo& lane)
    : timeline_(timeline), lane_(lane) {}

void LaneReader::release() {
  if (chunk_) timeline_.let_go(chunk_->capacity_bytes());
  chunk_.reset();
  from_ = until_ = 0;
}

void LaneReader::load(std::int64_t time) {
  release();
  store::StoreReader& reader = timeline_.context.reader;
  const std::int64_t first = reader.first_chunk(lane_.id);
  const std::int64_t count = reader.chunk_count(lane_.id);
  std::int64_t after = trace::seek(reader, lane_.id, time);
  if (after < count && reader.chunk_at(lane_.id, after).start_ns < time) ++after;
  store::ChunkPtr chunk =
      after > first ? reader.load(reader.chunk_at(lane_.id, after - 1), true) : nullptr;
  if (chunk) timeline_.hold(chunk->capacity_bytes());
  chunk_ = std::move(chunk);
  index_ = 0;
  from_ = chunk_ ? chunk_->rows.front().start : INT64_MIN;
  until_ = after < count ? reader.chunk_at(lane_.id, after).start_ns : kNever;
  if (from_ >= time) reader.throw_corrupt("the index of chunks is out of order");
}

Interval LaneReader::before(std::int64_t time) {
  if (time <= from_ || time > until_) load(time);
  if (!chunk_) return {};
  const std::vector<store::Row>& rows = chunk_->rows;
  if (rows[index_].start >= time) {
    --index_;
  } else if (index_ + 1 < rows.size() && rows[index_ + 1].start < time) {
    ++index_;
  }
  if (rows[index_].start >= time || (index_ + 1 < rows.size() && rows[index_ + 1].start < time)) {
    const auto after = std::ranges::lower_bound(rows, time, {}, &store::Row::start);
    index_ = static_cast<std::size_t>(after - rows.begin()) - 1;
  }
  return interval_of(timeline_.context, {.lane = &lane_, .chunk = chunk_.get(), .index = index_});
}

std::int64_t LaneReader::next_start() const {
  return chunk_ && index_ + 1 < chunk_->rows.size() ? chunk_->rows[index_ + 1].start : until_;
}

Thread::Thread(Timeline& timeline, const std::vector<LaneReader*>& lanes,
               const std::vector<std::uint32_t>& depths)
    : context_(timeline.context) {
  for (std::size_t index = 0; index < lanes.size(); ++index) {
    if (index == 0 || depths[index] != depths[index - 1]) levels_.emplace_back();
    levels_.back().push_back(lanes[index]);
  }
}

void Thread::push(Interval span) {
  const auto place = static_cast<std::uint16_t>(stack_.size());
  Frame frame = stack_.back();
  const Role around = activity().role;
  span.start = std::max(span.start, frame.span.start);
  frame.span = span;
  // What a call does inside, such as an ioctl, names no part of the program.
  if (is_scope(span.role) && (frame.call == 0 || span.role != Role::Scope)) {
    frame.scope = place;
    frame.operation = 0;
    // A collection or a stall is not the fault of the loader that it interrupts.
    const bool interrupts = span.role == Role::Collection || span.role == Role::Overhead;
    if (span.role != Role::Scope &&
        (frame.activity == 0 || (interrupts && around != Role::Compile)))
      frame.activity = place;
  } else if (span.role != Role::LibraryFrame) {
    if (frame.operation == 0) frame.operation = place;
    if (frame.call == 0 && is_call(span.role)) frame.call = place;
  }
  stack_.push_back(frame);
}

void Thread::move_to(std::int64_t time) {
  context_.meter.add();
  while (stack_.size() > 1 && (innermost().start >= time || innermost().end < time))
    stack_.pop_back();
  for (;;) {
    previous_ = {};
    next_start_ = kNever;
    if (stack_.size() > levels_.size()) break;
    for (LaneReader* lane : levels_[stack_.size() - 1]) {
      if (const Interval span = lane->before(time); span.end > previous_.end) previous_ = span;
      next_start_ = std::min(next_start_, lane->next_start());
    }
    if (previous_.end < time) break;
    push(previous_);
  }
  if (previous_.end <= innermost().start) previous_ = {};
  since_ = std::max(previous_.end, innermost().start);
}

std::int64_t Thread::until() const {
  return innermost() ? std::min(next_start_, innermost().end) : next_start_;
}

Timeline::Timeline(Context& shared, std::int64_t pid, const std::vector<Track>& tracks)
    : context(shared) {
  std::vector<std::pair<std::int64_t, Thread*>> threads;
  std::vector<std::pair<std::int64_t, LaneReader*>> streams;
  for (const Track& track : tracks) {
    const Survey found = survey(context, track);
    if (found.lanes.empty()) continue;
    extent_ = {.start_ns = std::min(extent_.start_ns, found.extent.start_ns),
               .end_ns = std::max(extent_.end_ns, found.extent.end_ns)};
    span_count_ += found.spans;
    std::vector<LaneReader*> lanes;
    std::vector<std::uint32_t> depths;
    for (const store::LaneInfo& lane : found.lanes) {
      lanes.push_back(&lanes_.emplace_back(*this, lane));
      depths.push_back(lane.depth);
      if (track.kind == TrackKind::Stream) streams.emplace_back(found.spans, lanes.back());
    }
    if (track.kind == TrackKind::Stream) {
      streams_[track.id] = std::move(lanes);
      continue;
    }
    Thread* const thread = thread_of_[track.id] = &threads_.emplace_back(*this, lanes, depths);
    const bool is_main = track.kind == TrackKind::Thread && track.tid == pid;
    threads.emplace_back(is_main                           ? INT64_MAX
                         : track.kind == TrackKind::Thread ? found.spans
                                                           : 0,
                         thread);
  }
  busiest_ = heaviest(std::move(threads));
  busiest_streams_ = heaviest(std::move(streams));
}

TimeRange Timeline::extent() const {
  return trace::intersect(extent_, context.trace.view().window());
}

Thread* Timeline::thread(TrackId track) const {
  const auto found = thread_of_.find(track);
  return found != thread_of_.end() ? found->second : nullptr;
}

Interval Timeline::last_on(TrackId stream, std::int64_t time) {
  const auto found = streams_.find(stream);
  return found != streams_.end() ? last_of(found->second, time) : Interval();
}

Interval Timeline::last_started_by(std::int64_t time) { return last_of(busiest_streams_, time); }

Interval Timeline::last_ended_by(std::int64_t time, std::int64_t launched_by) {
  Interval last;
  for (LaneReader* lane : busiest_streams_) {
    Interval work = lane->before(time);
    if (work.end > time) work = lane->before(work.start);
    if (work.end > last.end &&
        (launched_by == kNever || find_interval(context, work.parent).start < launched_by))
      last = work;
  }
  return last;
}

Interval Timeline::last_launched_by(std::int64_t time) {
  Interval last;
  for (LaneReader* lane : busiest_streams_) {
    if (const Interval work = last_launched_before(context, *lane, time); work.end > last.end)
      last = work;
  }
  return last;
}

void Timeline::hold(std::size_t bytes) {
  if (held_bytes_ + bytes > kMaxHeldBytes) release();
  held_bytes_ += bytes;
}

void Timeline::release() {
  for (LaneReader& lane : lanes_) lane.release();
}

}  // namespace prof::doctor
