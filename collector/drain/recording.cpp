#include "collector/drain/recording.hpp"

#include <algorithm>

namespace prof::drain {
namespace {

using std::chrono::microseconds;

constexpr std::int64_t kBeatNs = 20'000'000;
constexpr std::int64_t kCommitNs = 400'000'000;

// Commits also follow the file's growth, so that a full disk costs a small part of any trace, and
// the write-ahead log stays in the processor's cache.
constexpr std::int64_t kMinCommitBytes = 64 << 10;
constexpr std::int64_t kMaxCommitBytes = 4 << 20;

// Reading right behind a writer would take its cache lines away, and resting too long would let
// it fill the pool.
constexpr std::size_t kBusyBytes = 2 << 20;
constexpr std::size_t kQuietBytes = 64 << 10;
constexpr microseconds kShortRest{1000};
constexpr microseconds kLongRest{10'000};

}  // namespace

Recording::Recording(const std::filesystem::path& path, store::WriteMode mode, TraceClock clock,
                     const KeepLast& keep_last)
    : clock_(std::move(clock)), builder_(path, path, mode), slow_step_ns_(keep_last.slow_step_ns) {
  if (keep_last.bytes != 0) flight_recorder_.emplace(builder_, path, keep_last);
  clock_.calibrate();
  const std::int64_t start_ns = clock_.monotonic_start_ns();
  builder_.set_property("clock", clock_.kind() == wire::ClockKind::Cycles ? "cycles" : "monotonic");
  builder_.set_property("start_monotonic_ns", std::to_string(start_ns));
  builder_.set_property("start_unix_ns", std::to_string(wire::read_ns(CLOCK_REALTIME) -
                                                        wire::monotonic_ns() + start_ns));
  builder_.set_property("prof_version", PROF_VERSION);
}

void Recording::attach(ProcessId process, PoolSource source, std::int64_t time) {
  source.steps.slow_ns = slow_step_ns_;
  close_pool(process, time);
  HeapAllocators& heap =
      heaps_.try_emplace(process, builder_, process, heap_sample_bytes_).first->second;
  heap.free_all(time);
  PoolReader& pool = pools_
                         .try_emplace(process, source, process, builder_, clock_, launches_,
                                      stacks_, source.reader == wire::Reader::Run ? &heap : nullptr)
                         .first->second;
  // The run may have switched since the process looked.
  if (!source.has_chosen && source.starts_paused == is_on()) pool.request(clock_.now(), is_on());
  rest_ = kShortRest;
}

void Recording::detach(ProcessId process, std::int64_t time) {
  close_pool(process, time);
  if (process == command_) command_.reset();
  if (auto heap = heaps_.extract(process)) heap.mapped().close();
}

bool Recording::was_recording(ProcessId process, std::int64_t time) const {
  const auto found = pools_.find(process);
  return (found != pools_.end() ? found->second.recorded() : recorded_).includes(time);
}

void Recording::switch_to(bool is_on) {
  const std::int64_t now = clock_.now();
  const bool was_on = recorded_.is_on();
  recorded_.change(now, is_on);
  for (auto& [process, pool] : pools_) pool.request(now, is_on);
  // A program that knows nothing of prof has no pool to say it for.
  if (command_ && !pools_.contains(*command_) && was_on != is_on)
    builder_.sample(*command_, builder_.intern(kRecordingCounter), now, is_on ? 1 : 0);
}

void Recording::note_first_recorded(const RecordedTimes& times) {
  if (!first_recorded_at_) first_recorded_at_ = times.first();
}

void Recording::follow_stepping_processes() {
  std::optional<bool> any_is_on;
  for (const auto& [process, pool] : pools_) {
    if (pool.has_stepped()) any_is_on = any_is_on.value_or(false) || pool.recorded().is_on();
  }
  if (!any_is_on || *any_is_on == is_on()) return;
  const std::int64_t now = clock_.now();
  recorded_.change(now, *any_is_on);
  for (auto& [process, pool] : pools_) {
    if (!pool.has_stepped()) pool.request(now, *any_is_on);
  }
}

std::optional<std::string> Recording::save_window_if_due(std::int64_t now) {
  if (!flight_recorder_ || !flight_recorder_->is_due(now)) return std::nullopt;
  FlightRecorder& recorder = *flight_recorder_;
  commit();
  return recorder.save([this] { beat(); });
}

std::optional<std::string> Recording::save_window(const std::string& reason) {
  drain();
  builder_.trigger({clock_.now(), reason});
  return save_window_if_due(INT64_MAX);
}

void Recording::close_pool(ProcessId process, std::int64_t time) {
  const auto found = pools_.find(process);
  if (found == pools_.end()) return;
  drain(found->second);
  note_first_recorded(found->second.recorded());
  found->second.close(time);
  pools_.erase(found);
}

// One pass can read more than a trace that keeps its end may hold.
std::size_t Recording::drain(PoolReader& pool) {
  return pool.drain([this](std::int64_t read_until) {
    settled_ns_ = std::max(settled_ns_, read_until);
    keep_alive();
  });
}

microseconds Recording::drain() {
  clock_.calibrate();
  const std::int64_t start = clock_.now();
  std::size_t bytes = 0;
  for (auto& [process, pool] : pools_) bytes += drain(pool);
  settled_ns_ = std::max(settled_ns_, start);
  note_first_recorded(recorded_);
  for (const auto& [process, pool] : pools_) note_first_recorded(pool.recorded());
  if (follows_steps_) follow_stepping_processes();
  if (std::ranges::any_of(pools_, [](const auto& pool) { return pool.second.wants_commit(); })) {
    commit();
    for (auto& [process, pool] : pools_) pool.note_commit();
  }
  keep_alive();
  if (bytes >= kBusyBytes) return rest_ = {};
  return rest_ =
             bytes >= kQuietBytes ? kShortRest : std::clamp(rest_ * 5 / 4, kShortRest, kLongRest);
}

void Recording::beat() {
  const std::int64_t now = clock_.now();
  if (now < next_beat_ns_) return;
  for (const auto& [process, pool] : pools_) pool.beat();
  next_beat_ns_ = now + kBeatNs;
}

void Recording::keep_alive() {
  beat();
  save_window_if_due(settled_ns_);  // A long pass could push the trigger out of the file.
  if (clock_.now() >= next_commit_ns_ || builder_.bytes_written() >= next_commit_bytes_) commit();
}

void Recording::commit() {
  const std::int64_t start = clock_.now();
  builder_.keep_under_limit(settled_ns_);
  builder_.commit(start);
  // The first ones come sooner, so that a short run that is killed leaves something too.
  next_commit_ns_ = clock_.now() + std::clamp(start, kCommitNs / 8, kCommitNs);
  const std::int64_t bytes = builder_.bytes_written();
  const store::SizeLimit* limit = builder_.store().size_limit();
  const std::int64_t most =
      limit != nullptr ? std::min(limit->step(), kMaxCommitBytes) : kMaxCommitBytes;
  next_commit_bytes_ = bytes + std::clamp(bytes / 4, kMinCommitBytes, most);
}

void Recording::close() {
  for (auto& [process, pool] : pools_) drain(pool);
  const std::int64_t end = clock_.now();
  for (auto& [process, pool] : pools_) pool.close(end);
  pools_.clear();
  save_window_if_due(INT64_MAX);
  builder_.keep_under_limit(end);
  builder_.close(end);
}

}  // namespace prof::drain
