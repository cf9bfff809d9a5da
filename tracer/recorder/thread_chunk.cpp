#include "tracer/recorder/thread_chunk.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>

#include "tracer/recorder/chunk_supply.hpp"
#include "tracer/recorder/guest.hpp"
#include "tracer/wire/records.hpp"

__thread prof_detail_cursor prof_detail_thread __attribute__((tls_model("initial-exec")));

namespace prof::recorder {
namespace {

using wire::SizeClass;

// Chunks follow the thread's pace, so that thousands of quiet threads hold little of the pool.
SizeClass next_size(SizeClass size, std::int64_t ns_to_fill) {
  constexpr std::int64_t kBusyNs = 20'000'000;
  constexpr std::int64_t kQuietNs = 1'000'000'000;
  if (ns_to_fill < kBusyNs) return size == SizeClass::Small ? SizeClass::Medium : SizeClass::Large;
  if (ns_to_fill > kQuietNs) return size == SizeClass::Large ? SizeClass::Medium : SizeClass::Small;
  return size;
}

}  // namespace

bool ThreadChunk::replace() {
  if (dropping_ && readers_are_stalled()) return false;
  const Guest guest;
  seal();
  if (!process.is_recording()) return false;
  const Claim claim = claim_chunk(wanted_);
  dropping_ = !claim.chunk;
  if (!claim.chunk) return false;
  open(*claim.chunk, ticks());
  if (claim.waited_ticks != 0) {
    next_word()[0] = wire::make_extended(wire::Type::Stall, 1, 0);
    next_word()[1] = claim.waited_ticks;
    publish(2);
  }
  return true;
}

std::optional<std::uint64_t> ThreadChunk::reserve_end(std::uint32_t words) {
  const std::uint64_t now = ticks();
  const std::uint64_t time = now - prof_detail_thread.base_ticks;
  if (room() >= words && time >> PROF_DETAIL_TIME_BITS == 0) return time;

  const Guest guest;
  seal();
  const std::optional<std::uint32_t> chunk = claim_chunk_now(wanted_);
  if (!chunk) return reserve_timed(words);
  open(*chunk, now);
  borrowed_ = dropping_ || process.pool().class_of(*chunk) != wanted_;
  if (borrowed_) prof_detail_thread.inline_capacity = 0;
  return 0;
}

void ThreadChunk::seal() {
  if (!chunk_) return;
  constexpr std::uint32_t kNearlyFullWords = 8;
  if (!borrowed_ && room() < kNearlyFullWords) {
    wanted_ = next_size(wanted_, wire::monotonic_ns() - opened_ns_);
  }
  process.pool().header().holders[*chunk_].fetch_and(static_cast<std::uint8_t>(~wire::kWriter));
  chunk_.reset();
  capacity_ = 0;
  borrowed_ = false;
  prof_detail_thread = {};
}

void ThreadChunk::open(std::uint32_t chunk, std::uint64_t base_ticks) {
  if (origin_.thread == 0) {
    origin_.thread = process.new_thread();
    origin_.tid = static_cast<std::uint32_t>(gettid());
  }
  // Asked each time, since pthread_setname_np() can come after the thread's first record.
  if (origin_.name_is_explicit == 0) prctl(PR_GET_NAME, origin_.thread_name.data());
  origin_.first_token = process.new_first_token();
  origin_.base_ticks = base_ticks;
  origin_.check = origin_.expected_check();

  const wire::Pool& pool = process.pool();
  wire::ChunkHeader& header = pool.chunk(chunk);
  header.origin = origin_;
  header.used.store(0, std::memory_order_relaxed);
  pool.header().holders[chunk].store(wire::kWriter | wire::kAllReaders);

  chunk_ = chunk;
  capacity_ = pool.words_of(chunk);
  opened_ns_ = wire::monotonic_ns();
  prof_detail_thread = {
      .words = header.words(),
      .used = 0,
      .inline_capacity = process.clock() == wire::ClockKind::Cycles ? capacity_ : 0,
      .base_ticks = base_ticks,
      .last_token = origin_.first_token};
}

// A thread's name and its exit travel in chunk headers, so an empty chunk announces them.
void ThreadChunk::open_for_header() {
  const Guest guest;
  seal();
  if (origin_.thread == 0 || process.readers() == 0) return;
  if (const std::optional<std::uint32_t> chunk = claim_chunk(SizeClass::Small).chunk) {
    open(*chunk, ticks());
    seal();
  }
}

void ThreadChunk::rename(std::string_view name) {
  std::array<char, wire::kThreadNameBytes> text{};
  std::copy_n(name.data(), std::min(name.size(), text.size()), text.data());
  if (origin_.name_is_explicit != 0 && text == origin_.thread_name) return;
  origin_.thread_name = text;
  origin_.name_is_explicit = 1;
  open_for_header();
}

void ThreadChunk::finish() {
  origin_.thread_exits = 1;
  open_for_header();
}

void ThreadChunk::abandon() {
  const std::uint8_t is_aside = origin_.is_aside;
  *this = {};
  origin_.is_aside = is_aside;
  prof_detail_thread = {};
}

}  // namespace prof::recorder
