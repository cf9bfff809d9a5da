#pragma once

#include <prof/plugin.h>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

#include "tracer/recorder/name_cache.hpp"
#include "tracer/recorder/thread_chunk.hpp"
#include "tracer/recorder/thread_stack.hpp"
#include "tracer/wire/hash.hpp"
#include "tracer/wire/memory_calls.hpp"
#include "tracer/wire/python_calls.hpp"
#include "tracer/wire/records.hpp"

namespace prof::recorder {

// Turns a thread's events into records. A false or 0 result means that the event was dropped.
class ThreadWriter {
 public:
  struct Described {
    std::uint64_t hash;
    wire::Describe describe;
    const void* context;
  };

  ThreadWriter() = default;
  ~ThreadWriter();
  ThreadWriter(const ThreadWriter&) = delete;
  ThreadWriter& operator=(const ThreadWriter&) = delete;

  prof_token begin_static(std::uint32_t* site, std::string_view name, prof_kind kind);
  prof_token begin_scope(std::string_view name, prof_kind kind) {
    const std::optional<std::uint32_t> number = number_of(name, kind);
    return number ? begin(*number) : 0;
  }
  prof_token begin_scope(const Described& described) {
    const std::optional<std::uint32_t> number = number_of(described);
    return number ? begin(*number) : 0;
  }
  prof_token begin_range(std::string_view name, prof_kind kind) {
    return begin_apart(number_of(name, kind));
  }
  prof_token begin_range(const Described& described) { return begin_apart(number_of(described)); }
  bool end(prof_token token);
  bool arg(prof_token token, const prof_arg& arg);
  bool instant(std::string_view name, std::span<const prof_arg> args);
  bool counter(wire::Type type, std::string_view name, double value);
  bool name_other_thread(std::uint32_t tid, std::string_view name);
  bool activity(std::uint32_t source, const prof_activity& activity);
  bool device_record(wire::Type type, const std::uint64_t* fields, std::string_view text);
  bool memory(wire::MemoryRecord record, std::string_view label);
  bool write_timed(wire::Type type, std::initializer_list<std::uint64_t> fields) {
    const std::optional<std::uint64_t> time = chunk_.reserve_timed(words_for(fields));
    if (time) write(type, fields, *time);
    return time.has_value();
  }

  // Sends what has changed since the last.
  bool stack(const unwind::Registers& from);
  bool write_frames(wire::Type type, std::size_t kept, std::span<const std::uint64_t> frames);
  // `rest` follows the key. That is taken last, since other threads' events wait for its record.
  template <class... Fields>
  bool heap_event(wire::Type type, std::uint32_t allocator, Fields... rest) {
    const std::optional<std::uint64_t> time = chunk_.reserve_timed(2 + sizeof...(rest));
    if (!time) return false;
    std::uint64_t* word = ThreadChunk::next_word();
    *word = wire::make_extended(type, 1 + sizeof...(rest), *time);
    *++word = process.next_heap_key(allocator);
    ((*++word = rest), ...);
    ThreadChunk::publish(2 + sizeof...(rest));
    return true;
  }

  // An allocator takes a lock between two records. That waits for the thread's stores, which would
  // wait for the cache lines that the collector read last, unless they were asked for early.
  static void claim_lines_ahead() {
    constexpr std::size_t kWordsAhead = 64;
    const std::uintptr_t ahead =
        reinterpret_cast<std::uintptr_t>(ThreadChunk::next_word()) + 8 * kWordsAhead;
#if defined(__x86_64__)
    asm("prefetchw (%0)" : : "r"(ahead));
#else
    asm("prfm pstl1keep, [%0]" : : "r"(ahead));
#endif
  }

  ThreadChunk& chunk() { return chunk_; }
  // Called in a new child.
  void leave_parent();

 private:
  static std::uint32_t words_for(std::span<const std::uint64_t> fields) {
    return static_cast<std::uint32_t>(fields.size()) + 1;
  }

  static void write(wire::Type type, std::span<const std::uint64_t> fields, std::uint64_t time) {
    std::uint64_t* word = ThreadChunk::next_word();
    *word++ = wire::make_extended(type, fields.size(), time);
    for (const std::uint64_t field : fields) *word++ = field;
    ThreadChunk::publish(words_for(fields));
  }

  static std::uint64_t hash_of(std::string_view name, std::uint32_t kind) {
    constexpr std::uint64_t kOdd = 0x9e37'79b9'7f4a'7c15;
    return (XXH3_64bits(name.data(), name.size()) + kOdd * kind) | 1;
  }

  [[nodiscard]] bool is_defined(std::uint32_t slot) const {
    return names_.is_filled(slot) && name_generation_ == process.name_generation();
  }

  [[gnu::always_inline]] std::optional<std::uint32_t> number_of(std::string_view name,
                                                                std::uint32_t kind) {
    const std::uint64_t hash = hash_of(name, kind);
    const std::uint32_t slot = names_.find(hash);
    if (is_defined(slot)) return slot;
    if (!define(name, kind, hash)) return std::nullopt;
    return names_.find(hash);
  }

  [[gnu::always_inline]] std::optional<std::uint32_t> number_of(const Described& described) {
    const std::uint64_t hash = described.hash | 1;
    const std::uint32_t slot = names_.find(hash);
    if (is_defined(slot)) return slot;
    if (!define(described.describe(described.context), hash)) return std::nullopt;
    return names_.find(hash);
  }

  prof_token begin_apart(std::optional<std::uint32_t> name);
  prof_token begin(std::uint32_t name) {
    if (prof_detail_write(wire::make_word(wire::Tag::Begin, name, 0)) == 0) {
      const std::optional<std::uint64_t> time = chunk_.reserve_timed(1);
      if (!time) return 0;
      *ThreadChunk::next_word() = wire::make_word(wire::Tag::Begin, name, *time);
      ThreadChunk::publish(1);
    }
    return ++prof_detail_thread.last_token;
  }

  [[gnu::noinline]] bool define(std::string_view name, std::uint32_t kind, std::uint64_t hash,
                                const prof_work* work = nullptr);
  [[gnu::noinline]] bool define(const wire::Description& description, std::uint64_t hash);
  bool write_untimed(wire::Type type, std::initializer_list<std::uint64_t> fields);
  bool write_text(std::string_view text);

  ThreadChunk chunk_;
  NameCache names_;
  std::optional<std::uint32_t> name_generation_;
  ThreadStack* stack_ = nullptr;
  std::size_t frames_sent_ = 0;
  std::uint32_t stack_generation_ = 0;
};

}  // namespace prof::recorder
