#pragma once

#include <array>
#include <atomic>

#include "memstats/hooks/inventory.hpp"
#include "memstats/hooks/ledger.hpp"
#include "memstats/hooks/sole_user.hpp"
#include "tracer/wire/memory_calls.hpp"

namespace prof::memstats {

// The allocators of one place together.
struct alignas(64) PlaceTotals {
  Totals totals;
  alignas(64) SoleUser sole_user{};  // of `totals.allocated`
  Label name;
  // The registry's.
  prof_memory_stats of_retired{};  // only the counts
  std::size_t open_allocators = 0;
  PlaceTotals* next = nullptr;

  // Calls change(gauge, is_alone).
  template <class Change>
  [[gnu::always_inline]] void change_allocated(Change change) {
    SoleUser::Turn* const turn = sole_user.enter();
    change(totals.allocated, turn != nullptr);
    if (turn != nullptr) SoleUser::leave(*turn);
  }
};

// Keeps one allocator's blocks and totals, and tells a recording of each change. Threads meet only
// on a shard's lock, and no lock is held while the recorder runs, which may wait or call malloc.
class Tracker {
 public:
  // It can be opened again after close(), and a late call in between is harmless.
  void open(std::uint32_t id, const char* name, PlaceTotals& place, std::uint64_t capacity_bytes);
  void close();
  void join_late() { joins_late_ = true; }

  [[nodiscard]] const Label& name() const { return name_; }
  [[nodiscard]] PlaceTotals& place() const { return *place_; }
  [[nodiscard]] std::uint64_t capacity_bytes() const { return capacity_bytes_; }
  [[nodiscard]] bool is_warming_up() const { return is_warming_up_; }
  [[nodiscard]] prof_memory_stats stats() const;
  void reset_peaks() { totals_.reset_peaks(); }
  bool copy_to(Inventory& inventory);
  // Returns look(shards), which must neither throw nor allocate. The first shard has the segments.
  template <class Look>
  bool with_all_shards(Look look) {
    SoleUser::Turn* const turn = sole_user_.enter();
    for (Shard& shard : shards_) shard.lock.lock();
    const bool result = look(std::span<Shard>(shards_));
    for (Shard& shard : shards_) shard.lock.unlock();
    if (turn != nullptr) SoleUser::leave(*turn);
    return result;
  }

  // `flags` may be wire::kFromLister, or one for a stack. With wire::kInListing, a recording hears
  // of the change only in its next listing.
  void allocate(std::uint64_t address, std::uint64_t bytes);
  void allocate(std::uint64_t address, std::uint64_t bytes, const prof_block_details& details,
                std::uint8_t flags = 0);
  void free(std::uint64_t address);
  void tag(std::uint64_t address, const char* tag);
  void mark(std::uint64_t address, prof_mobility mobility);
  // For a segment that is there already, this is its new size. `pool` may be null.
  void reserve(std::uint64_t base, std::uint64_t bytes, const prof_pool* pool,
               std::uint8_t flags = 0);
  void release(std::uint64_t base, std::uint8_t flags = 0);
  void set_capacity(std::uint64_t bytes);
  void set_offloaded(std::uint64_t bytes);
  void set_warming_up(bool is_warming_up);
  // Returns whether a recording has it.
  bool fail(std::uint64_t bytes, const prof_pool& pool, std::uint8_t flags);
  void report(const prof_action_record& action);

  // Lists the blocks, if a recording may lack some.
  void catch_up();
  void enter_child();

 private:
  // What a recording is to hear of a change.
  enum class Use : std::uint8_t { Nothing, Record, Muted };
  // The right to change a shard.
  struct Access {
    Shard& shard;
    SoleUser::Turn* turn;  // null if the shard's lock is held instead
    Use use;

    [[nodiscard]] bool is_alone() const { return turn != nullptr; }
  };
  // Of a record. 0 if there is to be none.
  using Key = std::uint64_t;

  Shard& segments() { return shards_[0]; }
  Shard& shard_for(std::uint64_t address) {
    return shards_[1 + (hash_of(address) >> (64 - kShardBits))];
  }

  void forget_blocks();
  SoleUser::Turn* lock(Shard& shard);
  static void unlock(Shard& shard, SoleUser::Turn* turn);
  // Any recording is then up to date, or is to hear nothing of this change.
  Access enter(Shard& shard);
  Access enter(Shard& shard, std::uint8_t flags);
  Access enter_after_listing(Shard& shard);
  Key leave(const Access& access, bool is_silent = false);
  void add_allocated(const Access& access, std::uint64_t change);
  void subtract_allocated(const Access& access, std::uint64_t bytes);
  Entry* add(const Access& access, std::uint64_t address, std::uint64_t bytes);
  bool send(Key key, wire::MemoryRecord record, std::string_view label = {});
  bool send_alone(const wire::MemoryRecord& record, std::string_view label = {});
  bool list(std::uint32_t epoch);
  bool send_listing();
  [[nodiscard]] wire::MemoryRecord status() const;
  Key next_key(bool is_alone) { return Key{id_} << 32 | add_to(sequence_, 1U, is_alone); }

  alignas(64) Totals totals_;
  std::atomic<std::uint32_t> sequence_ = 0;

  alignas(64) PlaceTotals* place_ = nullptr;
  SoleUser sole_user_;
  std::uint32_t id_ = 0;
  bool joins_late_ = false;
  // The epoch in which the recording has heard of every change, or 0.
  std::atomic<std::uint32_t> listed_in_ = 0;
  std::atomic<std::uint64_t> capacity_bytes_ = 0;
  Label name_;

  SpinLock listing_;
  std::atomic<std::uint64_t> failures_ = 0;
  std::atomic<std::int64_t> last_failure_ns_ = 0;
  std::atomic<std::uint64_t> bad_calls_ = 0;
  std::atomic<std::uint64_t> offloaded_bytes_ = 0;
  std::atomic<bool> is_warming_up_ = false;
  std::array<Shard, 1 + (1U << kShardBits)> shards_;
};

}  // namespace prof::memstats
