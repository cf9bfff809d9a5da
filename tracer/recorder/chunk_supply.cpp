#include "tracer/recorder/chunk_supply.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "tracer/recorder/process_recorder.hpp"

namespace prof::recorder {
namespace {

using wire::SizeClass;

constexpr std::int64_t kPatienceNs = 2'000'000'000;
constexpr long kNapNs = 50'000'000;
constexpr std::uint32_t kReserveShare = 8;
constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, which older headers lack

// For each reader, 1 + the heartbeat at which writers gave up on it.
std::array<std::atomic<std::uint64_t>, wire::kReaders.size()> given_up_at;
std::atomic<std::uint32_t> large_chunks_populated;

bool is_attached(wire::Reader reader) { return (process.readers() & wire::bit_of(reader)) != 0; }

std::uint64_t heartbeat_mark(wire::Reader reader) {
  return process.pool().state_of(reader).heartbeat.load(std::memory_order_relaxed) + 1;
}

struct Search {
  std::optional<std::uint32_t> chunk;
  bool readers_hold_some = false;
};

// Takes the lowest free chunk, so that a reader that keeps up leaves most of the pool untouched.
Search search(std::uint32_t first, std::uint32_t count) {
  constexpr std::uint64_t kEach = 0x0101'0101'0101'0101;
  Search result;
  auto& all = process.pool().header().holders;
  for (std::uint32_t chunk = first; chunk < first + count; ++chunk) {
    std::atomic<std::uint8_t>& holders = all[chunk];
    // A full pool is searched by every thread that waits, so eight are passed over at a time.
    if (chunk % 8 == 0 && chunk + 8 <= first + count) {
      const std::uint64_t eight =
          __atomic_load_n(reinterpret_cast<const std::uint64_t*>(&holders), __ATOMIC_SEQ_CST);
      const std::uint64_t held = eight & kEach * (wire::kWriter | process.readers());
      if (((held - kEach) & ~held & kEach << 7) == 0) {  // no byte is 0
        result.readers_hold_some |= (eight & kEach * wire::kWriter) != kEach * wire::kWriter;
        chunk += 7;
        continue;
      }
    }
    std::uint8_t seen = holders.load();
    if ((seen & wire::kWriter) != 0) continue;
    // The readers are loaded after the holders: one that has just attached keeps its chunks.
    if ((seen & process.readers()) == 0 && holders.compare_exchange_strong(seen, wire::kWriter)) {
      result.chunk = chunk;
      break;
    }
    result.readers_hold_some = true;
  }
  return result;
}

std::uint32_t reserve_size() { return process.pool().count_of(SizeClass::Small) / kReserveShare; }

Search search(SizeClass size) {
  const wire::Pool& pool = process.pool();
  const std::uint32_t first = pool.first_of(size);
  const Search result =
      search(first, pool.count_of(size) - (size == SizeClass::Small ? reserve_size() : 0));
  // One call maps a new large chunk for less than its sixteen page faults would cost.
  if (size == SizeClass::Large && result.chunk && *result.chunk - first >= large_chunks_populated) {
    large_chunks_populated = *result.chunk - first + 1;
    madvise(&pool.chunk(*result.chunk), pool.bytes_of(*result.chunk), kPopulateWrite);
  }
  return result;
}

// Idle threads may hold a whole class for ever, so then another class has to do. A busy thread
// waits for its own class rather than use up the smaller chunks, which new threads need.
Search search_all(SizeClass wanted) {
  Search result = search(wanted);
  if (result.chunk || (result.readers_hold_some && wanted == SizeClass::Large)) return result;
  for (const SizeClass size : {SizeClass::Medium, SizeClass::Small, SizeClass::Large}) {
    if (size == wanted) continue;
    const Search other = search(size);
    if (other.chunk) return other;
    result.readers_hold_some |= other.readers_hold_some;
  }
  return result;
}

// Measures how long each reader has been silent.
class Patience {
 public:
  void count_silence(std::int64_t ns) {
    for (const wire::Reader reader : wire::kReaders) {
      const auto index = static_cast<std::size_t>(reader);
      const std::uint64_t mark = heartbeat_mark(reader);
      silence_ns_[index] = mark == marks_[index] ? silence_ns_[index] + ns : 0;
      marks_[index] = mark;
      if (is_attached(reader) && silence_ns_[index] >= kPatienceNs) given_up_at[index] = mark;
    }
  }

 private:
  std::array<std::uint64_t, wire::kReaders.size()> marks_{};
  std::array<std::int64_t, wire::kReaders.size()> silence_ns_{};
};

}  // namespace

Claim claim_chunk(SizeClass wanted) {
  Patience patience;
  std::optional<std::uint64_t> wait_start;
  for (;;) {
    const std::uint32_t releases = process.pool().header().releases.load();
    process.notice_if_collector_left();
    const Search found = process.readers() != 0 ? search_all(wanted) : Search{};
    if (found.chunk || !found.readers_hold_some || readers_are_stalled()) {
      return {.chunk = found.chunk,
              .waited_ticks = wait_start ? wire::read_ticks(process.clock()) - *wait_start : 0};
    }
    if (!wait_start) wait_start = wire::read_ticks(process.clock());
    // Thousands of threads that searched after each nap would leave the collector no processor.
    const auto readers = process.readers();
    do {
      const std::int64_t nap_start = wire::monotonic_ns();
      process.pool().wait_for_release(releases, kNapNs);
      // Ctrl-Z stops the collector along with us, which is not its silence.
      patience.count_silence(std::min<std::int64_t>(wire::monotonic_ns() - nap_start, 2 * kNapNs));
      process.notice_if_collector_died();
      process.notice_if_collector_left();
    } while (process.pool().header().releases.load() == releases && readers != 0 &&
             process.readers() == readers && !readers_are_stalled());
  }
}

std::optional<std::uint32_t> claim_chunk_now(SizeClass wanted) {
  process.notice_if_collector_left();
  if (const Search found = search(wanted); found.chunk) return found.chunk;
  return search(process.pool().count_of(SizeClass::Small) - reserve_size(), reserve_size()).chunk;
}

bool readers_are_stalled() {
  return std::ranges::any_of(wire::kReaders, [](wire::Reader reader) {
    return is_attached(reader) && given_up_at[static_cast<std::size_t>(reader)].load(
                                      std::memory_order_relaxed) == heartbeat_mark(reader);
  });
}

bool await_commit(wire::Reader reader) {
  if (!is_attached(reader)) return true;
  wire::ReaderState& state = process.pool().state_of(reader);
  const std::uint64_t wanted = ++state.commits_wanted;
  constexpr timespec kPoll{.tv_sec = 0, .tv_nsec = 200'000};
  for (const std::int64_t end = wire::monotonic_ns() + kPatienceNs; wire::monotonic_ns() < end;
       nanosleep(&kPoll, nullptr)) {
    if (state.commits_done >= wanted || !is_attached(reader)) return true;
  }
  return false;
}

void reset_chunk_supply() {
  for (std::atomic<std::uint64_t>& mark : given_up_at) mark = 0;
  large_chunks_populated = 0;
}

}  // namespace prof::recorder
