#include "collector/drain/pool_reader.hpp"

#include <algorithm>
#include <cstring>
#include <thread>

namespace prof::drain {
namespace {

constexpr std::uint16_t kDamaged = UINT16_MAX;
constexpr std::size_t kBytesBetweenPauses = 1 << 20;
constexpr std::size_t kMaxWaitingNames = 65536;

// Covers cores that read the clock out of order with their stores, or disagree a little about it.
constexpr std::int64_t kHorizonMarginNs = 20'000;
constexpr std::int64_t kFutureSlackNs = 1'000'000;

}  // namespace

PoolReader::PoolReader(PoolSource source, ProcessId process, tree::TraceBuilder& builder,
                       const TraceClock& clock, LaunchTable& launches, Stacks& stacks,
                       HeapAllocators* heap)
    : source_(std::move(source)),
      context_{.clock = clock,
               .reader = source_.reader,
               .recorded = RecordedTimes(source_.starts_paused),
               .events = {builder, process, source_.first_token, source_.steps},
               .static_names = {source_.pool, builder},
               .devices = {builder, process, clock, launches, context_.recorded,
                           source_.reader == wire::Reader::Profiler},
               .memory = {builder, process, heap},
               .modules = {stacks, context_.static_names}},
      progress_(source_.pool.chunk_count()) {}

PoolReader::~PoolReader() {
  source_.pool.state_of(source_.reader).detached.store(wire::kDetached);
  source_.pool.announce_release(INT32_MAX);
}

void PoolReader::beat() const {
  source_.pool.state_of(source_.reader).heartbeat.fetch_add(1);
  // The program may have written over them.
  constexpr std::uint32_t kAlways =
      wire::all_switches(PROF_LEVEL_DEFAULT) & ~std::uint32_t{PROF_DETAIL_DEVICES};
  std::atomic<std::uint32_t>& switches = source_.pool.header().switches;
  if (source_.reader == wire::Reader::Run && recorded().is_on() && (switches & kAlways) != kAlways)
    switches |= PROF_DETAIL_STALE;
}

void PoolReader::request(std::int64_t time, bool is_on) {
  context_.note_switch(time, is_on);
  source_.pool.header().request = wire::Request::make(++requests_, !is_on);
  source_.pool.header().switches |= PROF_DETAIL_STALE;
}

void PoolReader::note_commit() {
  source_.pool.state_of(source_.reader).commits_done = commits_done_ = commits_wanted_;
}

template <class Visit>
void PoolReader::for_each_held_chunk(Visit visit) const {
  const std::uint8_t bit = wire::bit_of(source_.reader);
  const auto& holders = source_.pool.header().holders;
  const std::uint32_t count = source_.pool.chunk_count();
  // Nearly all are free, so look at eight at a time.
  for (std::uint32_t first = 0; first < count; first += 8) {
    const auto* eight = reinterpret_cast<const std::uint64_t*>(&holders[first]);
    if ((__atomic_load_n(eight, __ATOMIC_RELAXED) & 0x0101'0101'0101'0101ULL * bit) == 0) continue;
    for (std::uint32_t chunk = first; chunk < std::min(first + 8, count); ++chunk) {
      const std::uint8_t seen = holders[chunk].load();
      if ((seen & bit) != 0) visit(chunk, seen);
    }
  }
}

// A thread seals a chunk before it takes the tokens for its next. So once a first look has found
// the newest chunk, a second finds all that come before it, with every earlier one complete.
void PoolReader::find_unread() {
  const wire::Pool& pool = source_.pool;
  std::uint64_t newest = 0;
  for_each_held_chunk([&](std::uint32_t chunk, std::uint8_t) {
    newest = std::max(newest, pool.chunk(chunk).origin.first_token);
  });
  unread_.clear();
  for_each_held_chunk([&](std::uint32_t chunk, std::uint8_t holders) {
    const wire::ChunkHeader& header = pool.chunk(chunk);
    const std::uint64_t first_token = header.origin.first_token;
    const bool is_idle =
        (holders & wire::kWriter) != 0 && header.used.load() + 1 == progress_[chunk];
    if (first_token <= newest && !is_idle)
      unread_.push_back({.first_token = first_token, .chunk = chunk});
  });
  std::ranges::sort(unread_, {}, &Unread::first_token);
}

std::size_t PoolReader::drain(const std::function<void(std::int64_t)>& pause) {
  const std::uint64_t commits_wanted = source_.pool.state_of(source_.reader).commits_wanted;
  if (commits_wanted != commits_done_)
    std::this_thread::sleep_for(std::chrono::nanoseconds(2 * kHorizonMarginNs));
  horizon_ = context_.clock.now() - kHorizonMarginNs;
  find_unread();
  const auto wake_writers = [this] {
    if (released_ > 0) source_.pool.announce_release(std::exchange(released_, 0));
  };
  std::size_t bytes = 0;
  std::size_t next_pause = kBytesBetweenPauses;
  for (const Unread& unread : unread_) {
    const std::uint64_t taken_at = source_.pool.chunk(unread.chunk).origin.base_ticks;
    bytes += read(unread.chunk);
    if (bytes < next_pause) continue;
    next_pause = bytes + kBytesBetweenPauses;
    wake_writers();
    pause(std::min(context_.clock.to_ns(taken_at), horizon_));
  }
  wake_writers();
  count_dropped();
  context_.events.apply_before(horizon_);
  context_.devices.apply_before(horizon_);
  commits_wanted_ = commits_wanted;
  context_.memory.apply_before(horizon_, wants_commit());
  return bytes;
}

std::size_t PoolReader::read(std::uint32_t chunk) {
  const wire::Pool& pool = source_.pool;
  std::atomic<std::uint8_t>& holders = pool.header().holders[chunk];
  wire::ChunkHeader& header = pool.chunk(chunk);
  const bool is_sealed = (holders.load() & wire::kWriter) == 0;
  const std::uint64_t used = header.used.load();
  std::uint16_t& progress = progress_[chunk];
  std::size_t words = 0;
  if (progress != kDamaged) {
    const wire::ChunkOrigin origin = header.origin;
    const std::size_t done = progress == 0 ? 0 : progress - 1U;
    const bool is_sound =
        origin.check == origin.expected_check() && used >= done && used <= pool.words_of(chunk);
    words = is_sound ? used - done : 0;
    if (is_sound && decode(origin, {header.words() + done, words}, progress == 0)) {
      progress = static_cast<std::uint16_t>(used + 1);
    } else {
      progress = kDamaged;
      context_.events.lose(cause::kBufferDamaged, context_.clock.now());
    }
  }
  if (is_sealed) {
    progress = 0;
    holders.fetch_and(static_cast<std::uint8_t>(~wire::bit_of(source_.reader)));
    ++released_;
  }
  return sizeof header + words * sizeof(std::uint64_t);
}

bool PoolReader::decode(const wire::ChunkOrigin& origin, std::span<const std::uint64_t> words,
                        bool is_new) {
  const auto [entry, is_new_thread] = threads_.try_emplace(origin.thread, context_, origin);
  ThreadDecoder& thread = entry->second;
  const std::int64_t now = context_.clock.now();
  if (context_.clock.to_ns(origin.base_ticks) > now + kFutureSlackNs) return false;
  if (is_new) thread.enter_chunk(origin);
  if (is_new_thread && origin.is_aside == 0) {
    if (const auto given = names_for_new_threads_.extract(origin.tid))
      thread.give_name(given.mapped());
  }
  const bool is_sound = thread.decode(words, now + kFutureSlackNs);
  pass_on_given_names();
  if (origin.thread_exits != 0) {
    context_.events.retire_thread(
        thread.track(), std::max<std::int64_t>(context_.clock.to_ns(origin.base_ticks), 0));
    threads_.erase(origin.thread);
  }
  return is_sound;
}

void PoolReader::pass_on_given_names() {
  for (auto& [tid, name] : std::exchange(context_.given_names, {})) {
    const auto named = std::ranges::find(
        threads_, tid, [](const auto& thread) { return thread.second.track().track().tid; });
    if (named != threads_.end()) {
      named->second.give_name(name);
    } else if (names_for_new_threads_.size() < kMaxWaitingNames) {
      names_for_new_threads_[tid] = std::move(name);
    }
  }
}

void PoolReader::count_dropped() {
  const std::uint64_t dropped = source_.pool.header().dropped_events.load();
  const std::uint64_t more = dropped - std::exchange(source_.dropped_before, dropped);
  if (more == 0) return;
  constexpr std::uint64_t kImplausible = std::uint64_t{1} << 48;
  if (more >= kImplausible) {
    context_.events.lose(cause::kBufferDamaged, context_.clock.now());
  } else {
    context_.events.lose(cause::kBufferFull, context_.clock.now(), static_cast<std::int64_t>(more));
  }
}

}  // namespace prof::drain
