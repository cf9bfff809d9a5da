// What a process was doing at any instant. Asking near the last instant costs little, in either
// direction.
#pragma once

#include <prof/doctor.hpp>

#include <deque>
#include <optional>
#include <vector>

#include "collector/doctor/roles.hpp"

namespace prof::doctor {

constexpr std::int64_t kMicrosecond = 1'000;
constexpr std::int64_t kMillisecond = 1'000'000;
// Far enough out to be beyond any trace, and near enough to subtract.
constexpr std::int64_t kLongAgo = -store::kMaxTimeNs;
constexpr std::int64_t kNever = store::kMaxTimeNs;
constexpr store::NameId kNoName{UINT32_MAX};

inline std::int64_t length(TimeRange range) {
  return range.end_ns > range.start_ns ? range.end_ns - range.start_ns : 0;
}

// A span without its arguments, or none.
struct Interval {
  SpanId id{};
  SpanId parent{};
  TrackId track{};
  store::NameId name = kNoName;
  Role role{};
  bool finished = true;
  std::int64_t start = kLongAgo;
  std::int64_t end = kLongAgo;

  explicit operator bool() const { return id != SpanId{}; }
  [[nodiscard]] TimeRange range() const { return {.start_ns = start, .end_ns = end}; }
  [[nodiscard]] std::int64_t duration() const { return end - start; }
};

Interval interval_of(Context& context, const trace::Event& event);
Interval find_interval(Context& context, SpanId id);

class Timeline;

class LaneReader {
 public:
  LaneReader(Timeline& timeline, const store::LaneInfo& lane);

  // The last span that starts before `time`.
  Interval before(std::int64_t time);
  // The start of the span after that one.
  [[nodiscard]] std::int64_t next_start() const;
  [[nodiscard]] TrackId track() const { return lane_.track; }
  void release();

 private:
  void load(std::int64_t time);

  Timeline& timeline_;
  store::LaneInfo lane_;
  store::ChunkPtr chunk_;
  std::size_t index_ = 0;
  // The chunk, or the lack of one, answers for the times after the first, up to the second.
  std::int64_t from_ = 0;
  std::int64_t until_ = 0;
};

// A thread's open spans just before one instant.
class Thread {
 public:
  // There must be a lane, and they are in order of depth.
  Thread(Timeline& timeline, const std::vector<LaneReader*>& lanes,
         const std::vector<std::uint32_t>& depths);

  void move_to(std::int64_t time);

  // No span began or ended between these two.
  [[nodiscard]] std::int64_t since() const { return since_; }
  [[nodiscard]] std::int64_t until() const;
  // The span that ended at since(), if one did.
  [[nodiscard]] const Interval& previous() const { return previous_; }

  [[nodiscard]] const Interval& innermost() const { return stack_.back().span; }
  // The innermost span that names a part of the program.
  [[nodiscard]] const Interval& scope() const { return stack_[stack_.back().scope].span; }
  // The outermost operator or call inside that.
  [[nodiscard]] const Interval& operation() const { return stack_[stack_.back().operation].span; }
  // The loading, compiling, collecting, communicating or overhead that all of it is a part of.
  [[nodiscard]] const Interval& activity() const { return stack_[stack_.back().activity].span; }
  // The outermost runtime call.
  [[nodiscard]] const Interval& call() const { return stack_[stack_.back().call].span; }
  [[nodiscard]] TrackId track() const { return levels_.front().front()->track(); }

 private:
  struct Frame {
    Interval span{};
    // Places in the stack, whose first frame has no span.
    std::uint16_t scope = 0;
    std::uint16_t operation = 0;
    std::uint16_t activity = 0;
    std::uint16_t call = 0;
  };

  void push(Interval span);

  Context& context_;
  std::vector<std::vector<LaneReader*>> levels_;
  std::vector<Frame> stack_{1};
  Interval previous_;
  std::int64_t since_ = kLongAgo;
  std::int64_t next_start_ = kNever;
};

class Timeline {
 public:
  Timeline(Context& shared, std::int64_t pid, const std::vector<Track>& tracks);
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;

  // From the first span to the last, within the trace's window.
  [[nodiscard]] TimeRange extent() const;
  [[nodiscard]] std::int64_t span_count() const { return span_count_; }

  // The threads that may hand work to each other: the main one, and then the busiest.
  [[nodiscard]] const std::vector<Thread*>& busiest() const { return busiest_; }
  // Either may be null.
  [[nodiscard]] Thread* main_thread() const { return busiest_.empty() ? nullptr : busiest_[0]; }
  [[nodiscard]] Thread* thread(TrackId track) const;

  // Of the device work that starts before `time`, what ends last: on one stream, or on any.
  Interval last_on(TrackId stream, std::int64_t time);
  Interval last_started_by(std::int64_t time);
  // The same of the work that has ended by then, and was launched before `launched_by`.
  Interval last_ended_by(std::int64_t time, std::int64_t launched_by = kNever);

  // The same of the work that was launched before `time`, whenever it ran.
  Interval last_launched_by(std::int64_t time);

  // A reader is about to hold this much more. Past a budget, all let go of what they hold.
  void hold(std::size_t bytes);
  void let_go(std::size_t bytes) { held_bytes_ -= bytes; }
  void release();

  Context& context;

 private:
  std::deque<LaneReader> lanes_;
  std::deque<Thread> threads_;
  absl::flat_hash_map<TrackId, Thread*> thread_of_;
  std::vector<Thread*> busiest_;
  absl::flat_hash_map<TrackId, std::vector<LaneReader*>> streams_;
  std::vector<LaneReader*> busiest_streams_;
  TimeRange extent_{.start_ns = kNever, .end_ns = kLongAgo};
  std::int64_t span_count_ = 0;
  std::size_t held_bytes_ = 0;
};

}  // namespace prof::doctor
