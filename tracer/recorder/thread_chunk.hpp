#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "tracer/recorder/process_recorder.hpp"
#include "tracer/wire/pool.hpp"

namespace prof::recorder {

// The chunk that a thread writes to. It keeps prof_detail_thread, which inline code also moves.
class ThreadChunk {
 public:
  [[nodiscard]] std::uint32_t room() const { return capacity_ - prof_detail_thread.used; }

  // Makes room for a record. Returns false if it has to be dropped.
  bool reserve(std::uint32_t words) { return (room() >= words && !borrowed_) || replace(); }

  // As reserve(), and returns the record's time field, read after any wait.
  std::optional<std::uint64_t> reserve_timed(std::uint32_t words) {
    while (reserve(words)) {
      const std::uint64_t time = ticks() - prof_detail_thread.base_ticks;
      if (time >> PROF_DETAIL_TIME_BITS == 0) return time;
      seal();
    }
    return std::nullopt;
  }

  // As reserve_timed(), but reads the clock first and avoids waiting.
  std::optional<std::uint64_t> reserve_end(std::uint32_t words);

  static std::uint64_t* next_word() { return prof_detail_thread.words + prof_detail_thread.used; }
  static void publish(std::uint32_t words) {
    prof_detail_thread.used += words;
    __atomic_store_n(prof_detail_thread.words - 1, prof_detail_thread.used, __ATOMIC_RELEASE);
  }

  // For a second writer of a thread.
  void set_aside() { origin_.is_aside = 1; }
  void rename(std::string_view name);
  // Tells the readers that the thread is gone.
  void finish();
  // Called in a new child: the chunk is the parent's.
  void abandon();

 private:
  static std::uint64_t ticks() { return wire::read_ticks(process.clock()); }

  bool replace();
  void seal();
  void open(std::uint32_t chunk, std::uint64_t base_ticks);
  void open_for_header();

  std::optional<std::uint32_t> chunk_;
  std::uint32_t capacity_ = 0;
  wire::SizeClass wanted_ = wire::SizeClass::Small;
  std::int64_t opened_ns_ = 0;
  bool borrowed_ = false;  // from the reserve, so for ends only
  bool dropping_ = false;
  wire::ChunkOrigin origin_{};
};

}  // namespace prof::recorder
