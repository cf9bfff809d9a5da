// The library's entry points.
#include <prof/memory.h>
#include <prof/prof.h>

#include <cerrno>

#include "memstats/hooks/adapter_calls.hpp"
#include "memstats/hooks/oom_snapshot.hpp"
#include "memstats/hooks/registry.hpp"
#include "memstats/hooks/text_dump.hpp"
#include "memstats/model/fit.hpp"
#include "tracer/wire/stack_calls.hpp"

namespace {

using prof::memstats::BlockMap;
using prof::memstats::Inventory;
using prof::memstats::Piece;
using prof::memstats::PoolChoice;

std::uint64_t number_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

PoolChoice choice_of(const prof_pool* pool) {
  if (pool == nullptr) return {};
  return {.name = pool->name != nullptr ? pool->name : "", .stream = pool->stream};
}

template <class Body>
int unless_out_of_memory(Body body) {
  try {
    body();
    return 0;
  } catch (const std::bad_alloc&) {
    return ENOMEM;
  }
}

template <class Ask>
int query(prof_allocator* allocator, Ask ask) {
  return unless_out_of_memory([&] {
    Inventory inventory;
    if (allocator != nullptr) {
      allocator->lister.refresh(allocator->tracker);
      if (!allocator->tracker.copy_to(inventory)) throw std::bad_alloc();
    }
    ask(inventory, inventory.map());
  });
}

// Returns the flags for the hook's record.
std::uint8_t send_stack(const prof::unwind::Registers& from) {
  const bool is_sent = prof_detail_is_on(PROF_DETAIL_MEMORY) != 0 && prof_details_enabled() != 0 &&
                       prof_detail_stack(&from);
  return is_sent ? prof::wire::kWithStack : 0;
}

// Inlined, so that the stack starts at the caller of the hook.
[[gnu::always_inline]] inline std::uint8_t stack_for(const prof_allocator& allocator) {
  if (!allocator.wants_stacks) return 0;
  return allocator.has_python_stacks ? prof::wire::kWithPythonStack
                                     : send_stack(prof::wire::caller());
}

[[gnu::always_inline]] inline void reserve(prof_allocator* allocator, const void* base,
                                           std::uint64_t bytes, const prof_pool* pool) {
  if (allocator != nullptr && bytes != 0)
    allocator->tracker.reserve(number_of(base), bytes, pool, stack_for(*allocator));
}

[[gnu::always_inline]] inline void allocate(prof_allocator* allocator, const void* address,
                                            std::uint64_t bytes,
                                            const prof_block_details* details) {
  if (allocator == nullptr) return;
  if (details == nullptr && !allocator->wants_stacks)
    return allocator->tracker.allocate(number_of(address), bytes);
  allocator->tracker.allocate(number_of(address), bytes,
                              details != nullptr ? *details : prof_block_details{},
                              stack_for(*allocator));
}

[[gnu::always_inline]] inline void fail(prof_allocator* allocator, std::uint64_t bytes,
                                        const prof_pool* pool) {
  if (allocator == nullptr) return;
  prof_allocator_refresh(allocator);
  const prof_pool chosen = pool != nullptr ? *pool : prof_pool{};
  if (!allocator->tracker.fail(bytes, chosen, stack_for(*allocator)))
    prof::memstats::save_oom_snapshot(*allocator, bytes, chosen);
}

}  // namespace

prof_allocator* prof_allocator_create(const char* name, const prof_allocator_options* options) {
  return prof::memstats::open_allocator(name,
                                        options != nullptr ? *options : prof_allocator_options{});
}

void prof_allocator_adapt(prof_allocator* allocator, prof::memstats::Adaptation adaptation) {
  if (allocator == nullptr) return;
  allocator->has_python_stacks = adaptation.has_python_stacks;
  allocator->wants_stacks |= adaptation.has_python_stacks;
  if (adaptation.joins_late) allocator->tracker.join_late();
}

void prof_allocator_adopt_segment(prof_allocator* allocator, uint64_t base, uint64_t bytes,
                                  const prof_pool& pool) {
  if (allocator != nullptr) allocator->tracker.reserve(base, bytes, &pool, prof::wire::kInListing);
}

void prof_allocator_adopt_block(prof_allocator* allocator, uint64_t address, uint64_t bytes,
                                const prof_block_details& details) {
  if (allocator != nullptr)
    allocator->tracker.allocate(address, bytes, details, prof::wire::kInListing);
}

void prof_allocator_list_adopted(prof_allocator* allocator) {
  if (allocator != nullptr) allocator->tracker.catch_up();
}

void prof_allocator_regroup(prof_allocator* allocator, uint64_t base, uint64_t bytes,
                            const prof_pool& pool) {
  if (allocator == nullptr) return;
  if (bytes == 0) return allocator->tracker.release(base, prof::wire::kFromLister);
  allocator->tracker.reserve(base, bytes, &pool, prof::wire::kFromLister);
}

void prof_allocator_set_capacity(prof_allocator* allocator, uint64_t bytes) {
  if (allocator != nullptr) allocator->tracker.set_capacity(bytes);
}

void prof_allocator_record_failure(prof_allocator* allocator, uint64_t bytes,
                                   const prof_pool& pool) {
  if (allocator != nullptr) allocator->tracker.fail(bytes, pool, stack_for(*allocator));
}

void prof_allocator_destroy(prof_allocator* allocator) {
  if (allocator != nullptr) prof::memstats::close_allocator(*allocator);
}

void prof_allocator_reserved(prof_allocator* allocator, const void* base, uint64_t bytes) {
  reserve(allocator, base, bytes, nullptr);
}

void prof_allocator_reserved_in(prof_allocator* allocator, const void* base, uint64_t bytes,
                                const prof_pool* pool) {
  reserve(allocator, base, bytes, pool);
}

void prof_allocator_resized(prof_allocator* allocator, const void* base, uint64_t bytes) {
  if (bytes == 0) return prof_allocator_released(allocator, base);
  reserve(allocator, base, bytes, nullptr);
}

void prof_allocator_released(prof_allocator* allocator, const void* base) {
  if (allocator != nullptr) allocator->tracker.release(number_of(base));
}

void prof_allocator_allocated(prof_allocator* allocator, const void* address, uint64_t bytes) {
  allocate(allocator, address, bytes, nullptr);
}

void prof_allocator_allocated_with(prof_allocator* allocator, const void* address, uint64_t bytes,
                                   const prof_block_details* details) {
  allocate(allocator, address, bytes, details);
}

void prof_allocator_freed(prof_allocator* allocator, const void* address) {
  if (allocator != nullptr) allocator->tracker.free(number_of(address));
}

void prof_allocator_freed_all(prof_allocator* allocator) {
  Inventory inventory;
  if (allocator == nullptr || !allocator->tracker.copy_to(inventory)) return;
  for (const Inventory::Item& block : inventory.blocks())
    allocator->tracker.free(block.entry.address);
}

void prof_allocator_out_of_memory(prof_allocator* allocator, uint64_t bytes) {
  fail(allocator, bytes, nullptr);
}

void prof_allocator_out_of_memory_in(prof_allocator* allocator, uint64_t bytes,
                                     const prof_pool* pool) {
  fail(allocator, bytes, pool);
}

void prof_allocator_tag(prof_allocator* allocator, const void* address, const char* tag) {
  if (allocator != nullptr) allocator->tracker.tag(number_of(address), tag);
}

void prof_allocator_mark(prof_allocator* allocator, const void* address, prof_mobility mobility) {
  if (allocator != nullptr) allocator->tracker.mark(number_of(address), mobility);
}

void prof_allocator_offloaded(prof_allocator* allocator, uint64_t bytes) {
  if (allocator != nullptr) allocator->tracker.set_offloaded(bytes);
}

void prof_allocator_warming_up(prof_allocator* allocator, int is_warming_up) {
  if (allocator != nullptr) allocator->tracker.set_warming_up(is_warming_up != 0);
}

void prof_allocator_set_lister(prof_allocator* allocator, prof_block_lister lister, void* context) {
  if (allocator != nullptr) allocator->lister.set(lister, context);
}

void prof_allocator_refresh(prof_allocator* allocator) {
  if (allocator != nullptr)
    unless_out_of_memory([=] { allocator->lister.refresh(allocator->tracker); });
}

prof_memory_stats prof_allocator_stats(prof_allocator* allocator) {
  prof_allocator_refresh(allocator);
  return allocator != nullptr ? allocator->tracker.stats() : prof_memory_stats{};
}

void prof_allocator_reset_peak(prof_allocator* allocator) {
  if (allocator != nullptr) allocator->tracker.reset_peaks();
}

int prof_place_stats(const char* place, prof_memory_stats* stats) {
  const prof::memstats::PlaceTotals* found = prof::memstats::find_place(place);
  if (found == nullptr) return ENOENT;
  *stats = prof::memstats::stats_of(*found);
  return 0;
}

int prof_place_reset_peak(const char* place) {
  prof::memstats::PlaceTotals* found = prof::memstats::find_place(place);
  if (found == nullptr) return ENOENT;
  found->totals.reset_peaks();
  return 0;
}

int prof_allocator_blocks(prof_allocator* allocator, prof_block_filter filter,
                          const prof_pool* pool, prof_block_visitor visit, void* context) {
  return query(allocator, [&](const Inventory& inventory, const BlockMap& map) {
    const PoolChoice choice = choice_of(pool);
    for (const Piece& piece : map.pieces()) {
      if (!map.passes(piece, filter, choice)) continue;
      const prof_block block = inventory.describe(map, piece);
      visit(context, &block);
    }
  });
}

int prof_allocator_report(prof_allocator* allocator, prof_report_visitor visit, void* context) {
  return query(allocator, [&](const Inventory&, const BlockMap& map) {
    for (const prof_pool_report& report : map.report()) visit(context, &report);
  });
}

int prof_allocator_dump(prof_allocator* allocator, prof_text_visitor visit, void* context) {
  if (allocator == nullptr) return 0;
  return query(allocator, [&](const Inventory& inventory, const BlockMap& map) {
    const std::string text = prof::memstats::dump_as_text(allocator->tracker, inventory, map);
    visit(context, text.c_str(), text.size());
  });
}

int prof_allocator_largest_free(prof_allocator* allocator, size_t count, const prof_pool* pool,
                                uint64_t* bytes) {
  return query(allocator, [&](const Inventory&, const BlockMap& map) {
    *bytes = map.largest_free_bytes(choice_of(pool), count);
  });
}

int prof_allocator_would_fit(prof_allocator* allocator, const uint64_t* requests, size_t count,
                             const prof_pool* pool, int* fits) {
  return query(allocator, [&](const Inventory&, const BlockMap& map) {
    *fits = prof::memstats::would_fit(map, {requests, requests + count}, choice_of(pool)) ? 1 : 0;
  });
}

int prof_allocator_predict(prof_allocator* allocator, prof_action action, uint64_t request,
                           const prof_pool* pool, prof_prediction* prediction) {
  std::optional<prof_prediction> predicted;
  const std::uint64_t capacity = allocator != nullptr ? allocator->tracker.capacity_bytes() : 0;
  const int error = query(allocator, [&](const Inventory&, const BlockMap& map) {
    predicted = prof::memstats::predict(map, action, {request, choice_of(pool), capacity});
  });
  if (!predicted) return error != 0 ? error : EINVAL;
  *prediction = *predicted;
  return 0;
}

void prof_allocator_set_hook(prof_allocator* allocator, prof_action action, prof_owner_hook hook,
                             void* context) {
  if (allocator != nullptr) allocator->owner.set_hook(action, hook, context);
}

uint64_t prof_allocator_act(prof_allocator* allocator, prof_action action, uint64_t request) {
  if (allocator == nullptr) return 0;
  return allocator->owner.act(allocator->tracker, allocator->lister, action, request, 0);
}

uint64_t prof_allocator_make_room(prof_allocator* allocator, uint64_t request, unsigned attempt) {
  if (allocator == nullptr) return 0;
  return allocator->owner.act(allocator->tracker, allocator->lister, PROF_ACTION_OOM_CALLBACK,
                              request, attempt);
}

int prof_allocator_history(prof_allocator* allocator, prof_record_visitor visit, void* context) {
  if (allocator == nullptr) return 0;
  return unless_out_of_memory([&] {
    for (const prof_action_record& record : allocator->owner.history()) visit(context, &record);
  });
}
