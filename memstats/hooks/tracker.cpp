#include "memstats/hooks/tracker.hpp"

#include <prof/prof.h>

#include <bit>
#include <mutex>
#include <optional>

#include "tracer/wire/clock.hpp"

namespace prof::memstats {
namespace {

using wire::MemoryOp;
using wire::MemoryRecord;

constexpr std::uint32_t kBeingListed = UINT32_MAX;
constexpr std::uint64_t kFailuresAlwaysAwaited = 64;
constexpr std::int64_t kLullNs = 100'000'000;

bool write(const MemoryRecord& record, std::string_view label = {}) {
  return prof_detail_memory(&record, label.data(), label.size());
}

MemoryRecord record_of(MemoryOp op, const Entry& entry, std::uint8_t flags) {
  return {.address = entry.address,
          .bytes = entry.bytes,
          .details = {.padding = entry.padding,
                      .op = op,
                      .flags = static_cast<std::uint8_t>(entry.mobility | flags)},
          .stream = entry.stream};
}

}  // namespace

[[gnu::always_inline]] inline SoleUser::Turn* Tracker::lock(Shard& shard) {
  SoleUser::Turn* const turn = sole_user_.enter();
  if (turn == nullptr) shard.lock.lock();
  return turn;
}

[[gnu::always_inline]] inline void Tracker::unlock(Shard& shard, SoleUser::Turn* turn) {
  turn != nullptr ? SoleUser::leave(*turn) : shard.lock.unlock();
}

[[gnu::always_inline]] inline void Tracker::add_allocated(const Access& access,
                                                          std::uint64_t change) {
  totals_.allocated.add(change, access.is_alone());
  place_->change_allocated([=](Gauge& gauge, bool is_alone) { gauge.add(change, is_alone); });
}

[[gnu::always_inline]] inline void Tracker::subtract_allocated(const Access& access,
                                                               std::uint64_t bytes) {
  totals_.allocated.subtract(bytes, access.is_alone());
  place_->change_allocated([=](Gauge& gauge, bool is_alone) { gauge.subtract(bytes, is_alone); });
}

void Tracker::open(std::uint32_t id, const char* name, PlaceTotals& place,
                   std::uint64_t capacity_bytes) {
  id_ = id;
  name_ = Label(name);
  place_ = &place;
  capacity_bytes_ = capacity_bytes;
  sole_user_.reset();
  listed_in_ = 0;
  failures_ = bad_calls_ = offloaded_bytes_ = 0;
  is_warming_up_ = joins_late_ = false;
  for (Shard& shard : shards_) shard.additions = shard.removals = 0;
  totals_.reset_peaks();
}

void Tracker::close() {
  send_alone({.details = {.op = MemoryOp::Retire}});
  forget_blocks();
}

void Tracker::forget_blocks() {
  for (Shard& shard : shards_) {
    SoleUser::Turn* const turn = lock(shard);
    std::uint64_t bytes = 0;
    if (shard.entries.size() > 0)
      shard.entries.for_each([&](Entry& entry) { bytes += entry.bytes; });
    if (&shard == &segments()) {
      totals_.reserved.subtract(bytes);
      place_->totals.reserved.subtract(bytes);
    } else {
      subtract_allocated({shard, turn, Use::Nothing}, bytes);
    }
    shard.entries.clear();
    shard.labels.clear();
    unlock(shard, turn);
  }
}

prof_memory_stats Tracker::stats() const {
  prof_memory_stats stats{
      .failures = failures_, .bad_calls = bad_calls_, .offloaded_bytes = offloaded_bytes_};
  totals_.fill(stats);
  for (const Shard& shard : std::span(shards_).subspan(1)) {
    stats.allocations += shard.additions.load(std::memory_order_relaxed);
    stats.frees += shard.removals.load(std::memory_order_relaxed);
  }
  return stats;
}

bool Tracker::copy_to(Inventory& inventory) {
  return with_all_shards([&](std::span<Shard> shards) { return inventory.fill(shards); });
}

void Tracker::enter_child() {
  sole_user_.reset();
  listing_.unlock();
  for (Shard& shard : shards_) shard.lock.unlock();
  if (!joins_late_) return;
  forget_blocks();
  totals_.reset_peaks();
}

// Asked under the lock: a listing that is taken later then has this change, and one that was taken
// earlier has turned recording on.
[[gnu::always_inline]] inline Tracker::Access Tracker::enter(Shard& shard) {
  SoleUser::Turn* const turn = lock(shard);
  if (prof_detail_is_on(PROF_DETAIL_MEMORY) == 0) return {shard, turn, Use::Nothing};
  const std::uint32_t epoch = prof_detail_epoch();
  if (epoch == 0) return {shard, turn, Use::Muted};
  if (epoch == listed_in_.load(std::memory_order_acquire)) return {shard, turn, Use::Record};
  unlock(shard, turn);
  return enter_after_listing(shard);
}

[[gnu::always_inline]] inline Tracker::Access Tracker::enter(Shard& shard, std::uint8_t flags) {
  if ((flags & wire::kInListing) == 0) [[likely]]
    return enter(shard);
  SoleUser::Turn* const turn = lock(shard);
  listed_in_ = 0;
  return {shard, turn, Use::Nothing};
}

[[gnu::noinline]] Tracker::Access Tracker::enter_after_listing(Shard& shard) {
  for (;;) {
    const std::uint32_t epoch = prof_detail_epoch();
    const bool is_listed = list(epoch);
    SoleUser::Turn* const turn = lock(shard);
    if (!is_listed) {
      listed_in_ = 0;  // Another thread may have done better, and its listing lacks this change.
      return {shard, turn, Use::Nothing};
    }
    if (listed_in_ == prof_detail_epoch()) return {shard, turn, Use::Record};
    unlock(shard, turn);
  }
}

[[gnu::always_inline]] inline Tracker::Key Tracker::leave(const Access& access, bool is_silent) {
  Key key = 0;
  if (access.use == Use::Record && !is_silent) key = next_key(access.is_alone());
  if (access.use == Use::Muted && !is_silent) listed_in_ = 0;
  unlock(access.shard, access.turn);
  return key;
}

bool Tracker::send(Key key, MemoryRecord record, std::string_view label) {
  if (key == 0) return false;
  record.key = key;
  const bool is_short =
      record.details.op == MemoryOp::Allocate && record.stream == 0 && label.empty();
  if (is_short ? prof_detail_allocate(key, record.address, record.bytes,
                                      std::bit_cast<std::uint64_t>(record.details))
               : write(record, label)) {
    return true;
  }
  listed_in_ = 0;
  return false;
}

bool Tracker::send_alone(const MemoryRecord& record, std::string_view label) {
  return prof_detail_is_on(PROF_DETAIL_MEMORY) != 0 &&
         send(leave(enter(segments())), record, label);
}

// An address that is live already was freed unseen, so its new block takes the old one's place.
[[gnu::always_inline]] inline Entry* Tracker::add(const Access& access, std::uint64_t address,
                                                  std::uint64_t bytes) {
  Shard& shard = access.shard;
  bool is_new = false;
  Entry* entry = shard.entries.find_or_add(address, is_new);
  if (entry == nullptr) return nullptr;
  std::uint64_t change = bytes;
  if (!is_new) [[unlikely]] {
    change -= entry->bytes;
    shard.set_label(*entry, {});
    Shard::count(shard.removals);
    ++bad_calls_;
  }
  *entry = {.address = address,
            .bytes = bytes,
            .is_used = true,
            .is_profs_own = access.use == Use::Muted};
  Shard::count(shard.additions);
  add_allocated(access, change);
  return entry;
}

void Tracker::allocate(std::uint64_t address, std::uint64_t bytes) {
  if ((address | bytes) == 0) return;
  Shard& shard = shard_for(address);
  const Access access = enter(shard);
  add(access, address, bytes);
  const Key key = leave(access, access.use == Use::Muted);
  if (key != 0 && !prof_detail_allocate(key, address, bytes, 0)) listed_in_ = 0;
}

void Tracker::allocate(std::uint64_t address, std::uint64_t bytes,
                       const prof_block_details& details, std::uint8_t flags) {
  if ((address | bytes) == 0) return;
  const std::uint64_t requested =
      details.requested_bytes != 0 ? std::min(details.requested_bytes, bytes) : bytes;
  const Entry described{
      .address = address,
      .bytes = bytes,
      .stream = details.stream,
      .padding = static_cast<std::uint32_t>(std::min<std::uint64_t>(bytes - requested, UINT32_MAX)),
      .mobility = static_cast<std::uint8_t>(details.mobility & wire::kMobilityMask)};
  std::optional<Label> tag;
  if (details.tag != nullptr) tag.emplace(details.tag);

  Shard& shard = shard_for(address);
  const Access access = enter(shard, flags);
  if (Entry* entry = add(access, address, bytes)) {
    entry->stream = described.stream;
    entry->padding = described.padding;
    entry->mobility = described.mobility;
    if (tag) shard.set_label(*entry, *tag);
  }
  const Key key = leave(access, access.use == Use::Muted);
  if (key == 0) return;
  send(key, record_of(MemoryOp::Allocate, described, flags), tag ? tag->view() : "");
}

void Tracker::free(std::uint64_t address) {
  Shard& shard = shard_for(address);
  const Access access = enter(shard);
  // As with free(), a null pointer is nothing. But 0 can also be an offset.
  bool is_silent = address == 0 || joins_late_;
  if (Entry* entry = shard.entries.find(address)) [[likely]] {
    is_silent = entry->is_profs_own;
    subtract_allocated(access, entry->bytes);
    if (entry->has_label) shard.set_label(*entry, {});
    shard.entries.erase(entry);
    Shard::count(shard.removals);
  } else if (!is_silent) {
    ++bad_calls_;
  }
  const Key key = leave(access, is_silent);
  if (key != 0 && !prof_detail_free(key, address)) listed_in_ = 0;
}

void Tracker::tag(std::uint64_t address, const char* tag) {
  const Label label(tag);
  Shard& shard = shard_for(address);
  const Access access = enter(shard);
  Entry* entry = shard.entries.find(address);
  if (entry != nullptr) shard.set_label(*entry, label);
  send(leave(access, entry == nullptr || entry->is_profs_own),
       {.address = address, .details = {.op = MemoryOp::Tag}}, label.view());
}

void Tracker::mark(std::uint64_t address, prof_mobility mobility) {
  const auto flags = static_cast<std::uint8_t>(mobility & wire::kMobilityMask);
  Shard& shard = shard_for(address);
  const Access access = enter(shard);
  Entry* entry = shard.entries.find(address);
  const bool changes = entry != nullptr && entry->mobility != PROF_EXEMPT;
  if (changes) entry->mobility = flags;
  send(leave(access, !changes || entry->is_profs_own),
       {.address = address, .details = {.op = MemoryOp::Mark, .flags = flags}});
}

void Tracker::reserve(std::uint64_t base, std::uint64_t bytes, const prof_pool* pool,
                      std::uint8_t flags) {
  Shard& shard = segments();
  const Access access = enter(shard, flags);
  bool is_new = false;
  Entry* entry = shard.entries.find_or_add(base, is_new);
  if (entry == nullptr) return unlock(shard, access.turn);
  if (is_new) *entry = {.address = base, .is_used = true};
  totals_.reserved.add(bytes - entry->bytes);
  place_->totals.reserved.add(bytes - entry->bytes);
  entry->bytes = bytes;
  if (is_new && pool != nullptr) {
    entry->stream = pool->stream;
    shard.set_label(*entry, Label(pool->name));
  }
  const MemoryRecord record = record_of(MemoryOp::Reserve, *entry, flags);
  const Label label = shard.label_of(*entry);
  send(leave(access), record, label.view());
}

void Tracker::release(std::uint64_t base, std::uint8_t flags) {
  Shard& shard = segments();
  const Access access = enter(shard);
  Entry* entry = shard.entries.find(base);
  if (entry != nullptr) {
    totals_.reserved.subtract(entry->bytes);
    place_->totals.reserved.subtract(entry->bytes);
    shard.set_label(*entry, {});
    shard.entries.erase(entry);
  } else if (base != 0) {
    ++bad_calls_;
  }
  send(leave(access, entry == nullptr && base == 0),
       {.address = base, .details = {.op = MemoryOp::Release, .flags = flags}});
}

MemoryRecord Tracker::status() const {
  return {.address = capacity_bytes_,
          .bytes = offloaded_bytes_,
          .details = {.op = MemoryOp::Status, .flags = is_warming_up_.load()}};
}

void Tracker::set_capacity(std::uint64_t bytes) {
  if (capacity_bytes_.exchange(bytes) != bytes) send_alone(status());
}

void Tracker::set_offloaded(std::uint64_t bytes) {
  offloaded_bytes_ = bytes;
  send_alone(status());
}

void Tracker::set_warming_up(bool is_warming_up) {
  is_warming_up_ = is_warming_up;
  send_alone(status());
}

bool Tracker::fail(std::uint64_t bytes, const prof_pool& pool, std::uint8_t flags) {
  const bool is_one_of_the_first = ++failures_ <= kFailuresAlwaysAwaited;
  if (!send_alone({.bytes = bytes,
                   .details = {.op = MemoryOp::Failure, .flags = flags},
                   .stream = pool.stream},
                  Label(pool.name).view()))
    return false;
  // The program may be about to die of it. One that fails all the time does not, and must not
  // crawl.
  const std::int64_t now = wire::monotonic_ns();
  const bool is_after_a_lull = now - last_failure_ns_.exchange(now) > kLullNs;
  return !(is_one_of_the_first || is_after_a_lull) || prof_detail_await_commit();
}

void Tracker::report(const prof_action_record& action) {
  send_alone({.details = {.op = MemoryOp::Action}},
             {reinterpret_cast<const char*>(&action), sizeof action});
}

void Tracker::catch_up() {
  if (prof_detail_is_on(PROF_DETAIL_MEMORY) != 0) leave(enter(segments()), true);
}

// Until it is sent, every other thread that would record waits here.
[[gnu::noinline]] bool Tracker::list(std::uint32_t epoch) {
  const std::scoped_lock held(listing_);
  if (listed_in_ == epoch) return true;
  std::uint32_t expected = listed_in_ = kBeingListed;
  const bool is_sent = send_listing();
  // If a muted thread has changed something meanwhile, the caller lists again.
  listed_in_.compare_exchange_strong(expected, is_sent ? epoch : 0);
  return is_sent;
}

bool Tracker::send_listing() {
  std::uint64_t count = 0;
  const auto add = [&](MemoryRecord record, std::string_view label = {}) {
    record.details.flags |= wire::kInListing;
    ++count;
    return write(record, label);
  };
  // While records are being dropped the first one fails, before anything costly.
  Inventory inventory;
  if (!add({.bytes = capacity_bytes_, .details = {.op = MemoryOp::Name}}, name_.view()) ||
      !add({.details = {.op = MemoryOp::Place}}, place_->name.view()) || !add(status()) ||
      !copy_to(inventory)) {
    return false;
  }
  for (const auto& [op, items] : {std::pair(MemoryOp::Reserve, inventory.segments()),
                                  std::pair(MemoryOp::Allocate, inventory.blocks())}) {
    for (const Inventory::Item& item : items) {
      if (!item.entry.is_profs_own && !add(record_of(op, item.entry, 0), item.text())) return false;
    }
  }
  return add({.key = next_key(false), .bytes = count, .details = {.op = MemoryOp::Listed}});
}

}  // namespace prof::memstats
