#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "collector/drain/heap_allocators.hpp"
#include "collector/drain/mappings.hpp"
#include "collector/tree/trace_builder.hpp"
#include "tracer/wire/memory_calls.hpp"

namespace prof::drain {

// A record, with its label as the trace knows it and with where its thread was.
struct MemoryCall {
  store::MemoryRow row;
  std::uint64_t key = 0;
  wire::MemoryOp op{};
};

// All that an allocator has at one moment.
struct MemoryListing {
  AllocatorInfo info;
  MemoryCall status;
  std::vector<store::MemoryRow> rows;
  std::uint64_t records = 0;
};

// Puts the calls to a process's allocators back in order. Threads are read one after another, so
// a call waits here until those with lower numbers have come, or cannot come any more.
class MemoryEvents {
 public:
  // What does not fit in a MemoryCall.
  using Attachment = std::variant<MemoryListing, prof_action_record>;

  // With no `heap` its events are passed over, as they must be by a reader that attaches late.
  MemoryEvents(tree::TraceBuilder& builder, ProcessId process, HeapAllocators* heap)
      : builder_(builder), process_(process), heap_(heap) {}

  // The allocator's builder, if the call with this key is the next and no other is waiting. The
  // caller then applies the call itself.
  [[gnu::always_inline]] tree::MemoryBuilder* take_turn(std::uint64_t key) {
    if (last_ == nullptr || key != last_->next_key() || !last_->waiting.empty() ||
        last_->is_careful || last_->lag() != 0)
      return nullptr;
    ++last_->next;
    return last_->memory;
  }

  void add(const MemoryCall& call);
  void add(const MemoryCall& call, Attachment attachment);

  // Every call before `horizon` has been read, unless its thread was held up in the middle of it.
  void apply_before(std::int64_t horizon, bool is_urgent = false);
  // Threads that still run were read up to different points, so what waits after `horizon` is left.
  void close(std::int64_t horizon);

 private:
  struct Queue {
    std::uint64_t id = 0;
    tree::MemoryBuilder* memory = nullptr;  // null until its first listing
    std::int64_t next = 0;                  // the number of the call that is due
    std::int64_t listed_at = 0;
    bool is_warming_up = false;
    // After a gap was passed over, its call may yet come, and others may depend on it. So for a
    // while they all wait until every thread has been read up to their time.
    bool is_careful = false;
    std::int64_t last_gap_ns = 0;
    std::deque<MemoryCall> waiting;  // from `next` on. A gap has no key
    std::vector<MemoryCall> unlisted;

    // Calls that wait even so, while what they will need of a large table is fetched.
    [[nodiscard]] std::size_t lag() const {
      return memory->blocks().gains_by_prefetching() ? 16 : 0;
    }
    [[nodiscard]] std::uint64_t next_key() const {
      return id << 32 | static_cast<std::uint32_t>(next);
    }
  };

  void begin(Queue& queue, const MemoryCall& listing);
  void put_in_order(Queue& queue, const MemoryCall& call);
  // Up to a gap or to `until`, or until only `kept` are left.
  void apply_waiting(Queue& queue, std::size_t kept, std::int64_t until = INT64_MAX);
  // Also goes past the gaps before calls that are earlier than `overdue`.
  void catch_up(Queue& queue, std::int64_t horizon, std::int64_t overdue);
  void apply(Queue& queue, std::int64_t number, const MemoryCall& call);
  void apply_resize(tree::MemoryBuilder& memory, const MemoryCall& call);
  void apply_status(Queue& queue, const MemoryCall& status);
  template <class Wanted>
  std::optional<Wanted> take_attachment(std::uint64_t key);

  tree::TraceBuilder& builder_;
  ProcessId process_;
  HeapAllocators* heap_;
  Mappings mappings_;
  absl::flat_hash_map<TrackId, store::MemoryRow> resized_;  // by each thread's last realloc
  absl::node_hash_map<std::uint64_t, Queue> queues_;
  Queue* last_ = nullptr;  // listed
  absl::flat_hash_map<std::uint64_t, Attachment> attachments_;
};

}  // namespace prof::drain
