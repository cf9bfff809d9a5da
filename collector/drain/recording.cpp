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

Recording::Recording(const std::filesystem::path& path, store::WriteMode mode, TraceClock clock)
    : clock_(std::move(clock)), builder_(path, path, mode) {
  clock_.calibrate();
  const std::int64_t start_ns = clock_.monotonic_start_ns();
  builder_.set_property("clock", clock_.kind() == wire::ClockKind::Cycles ? "cycles" : "monotonic");
  builder_.set_property("start_monotonic_ns", std::to_string(start_ns));
  builder_.set_property("start_unix_ns", std::to_string(wire::read_ns(CLOCK_REALTIME) -
                                                        wire::monotonic_ns() + start_ns));
  builder_.set_property("prof_version", PROF_VERSION);
}

void Recording::attach(ProcessId process, const PoolSource& source, std::int64_t time) {
  close_pool(process, time);
  HeapAllocators& heap =
      heaps_.try_emplace(process, builder_, process, heap_sample_bytes_).first->second;
  heap.free_all(time);
  pools_.try_emplace(process, source, process, builder_, clock_, launches_, stacks_,
                     source.reader == wire::Reader::Run ? &heap : nullptr);
  rest_ = kShortRest;
}

void Recording::detach(ProcessId process, std::int64_t time) {
  close_pool(process, time);
  if (auto heap = heaps_.extract(process)) heap.mapped().close();
}

bool Recording::was_recording(ProcessId process, std::int64_t time) const {
  const auto found = pools_.find(process);
  return found != pools_.end() && found->second.was_recording_at(time);
}

void Recording::close_pool(ProcessId process, std::int64_t time) {
  const auto found = pools_.find(process);
  if (found == pools_.end()) return;
  found->second.drain([this] { keep_alive(); });
  found->second.close(time);
  pools_.erase(found);
}

microseconds Recording::drain() {
  clock_.calibrate();
  std::size_t bytes = 0;
  for (auto& [process, pool] : pools_) bytes += pool.drain([this] { keep_alive(); });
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
  if (clock_.now() >= next_commit_ns_ || builder_.bytes_written() >= next_commit_bytes_) commit();
}

void Recording::commit() {
  const std::int64_t start = clock_.now();
  builder_.commit(start);
  // The first ones come sooner, so that a short run that is killed leaves something too.
  next_commit_ns_ = clock_.now() + std::clamp(start, kCommitNs / 8, kCommitNs);
  const std::int64_t bytes = builder_.bytes_written();
  next_commit_bytes_ = bytes + std::clamp(bytes / 4, kMinCommitBytes, kMaxCommitBytes);
}

void Recording::close() {
  for (auto& [process, pool] : pools_) pool.drain([this] { keep_alive(); });
  const std::int64_t end = clock_.now();
  for (auto& [process, pool] : pools_) pool.close(end);
  pools_.clear();
  builder_.close(end);
}

}  // namespace prof::drain
