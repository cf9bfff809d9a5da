#include "memstats/hooks/owner.hpp"

#include <prof/prof.h>

#include <cstdio>
#include <mutex>

#include "tracer/wire/clock.hpp"

namespace prof::memstats {
namespace {

constexpr unsigned kDefaultRetries = 3;

// With no memory for a listing the figures are stale, which must not keep the owner from acting.
prof_memory_stats fresh_stats(Tracker& tracker, Lister& lister) {
  try {
    lister.refresh(tracker);
  } catch (const std::bad_alloc&) {
    return tracker.stats();
  }
  return tracker.stats();
}

}  // namespace

void Owner::reset(unsigned max_retries) {
  const std::scoped_lock lock(lock_);
  max_retries_ = max_retries != 0 ? max_retries : kDefaultRetries;
  hooks_ = {};
  action_count_ = 0;
}

void Owner::set_hook(prof_action action, prof_owner_hook hook, void* context) {
  const std::scoped_lock lock(lock_);
  if (action < hooks_.size()) hooks_[action] = {.call = hook, .context = context};
}

std::uint64_t Owner::act(Tracker& tracker, Lister& lister, prof_action action,
                         std::uint64_t request, unsigned attempt) {
  std::unique_lock lock(lock_);
  const Hook hook = action < hooks_.size() && attempt <= max_retries_ ? hooks_[action] : Hook{};
  lock.unlock();
  if (hook.call == nullptr) return 0;

  const prof_memory_stats before = fresh_stats(tracker, lister);
  std::array<char, 2 * PROF_LABEL_BYTES> name{};
  std::snprintf(name.data(), name.size(), "%s: %s", tracker.name().c_str(),
                prof_action_name(action));
  const prof_token scope = prof_scope_begin(name.data(), PROF_KIND_SCOPE, PROF_LEVEL_DEFAULT);
  const std::int64_t start = wire::monotonic_ns();
  const std::uint64_t gained = hook.call(hook.context, tracker.place().name.c_str(), request);
  const std::int64_t duration = wire::monotonic_ns() - start;
  const prof_memory_stats after = fresh_stats(tracker, lister);
  const prof_action_record record{.action = action,
                                  .attempt = attempt,
                                  .requested_bytes = request,
                                  .duration_ns = static_cast<std::uint64_t>(duration),
                                  .gained_bytes = gained,
                                  .blocks_before = before.allocations - before.frees,
                                  .blocks_after = after.allocations - after.frees,
                                  .reserved_bytes_before = before.reserved_bytes,
                                  .reserved_bytes_after = after.reserved_bytes,
                                  .allocations = after.allocations};
  tracker.report(record);
  prof_end(scope);

  lock.lock();
  latest_[action_count_++ % latest_.size()] = record;
  return gained;
}

std::vector<prof_action_record> Owner::history() {
  std::vector<prof_action_record> records;
  records.reserve(latest_.size());  // Not under the lock: malloc may be the owner.
  const std::scoped_lock lock(lock_);
  for (std::size_t index = action_count_ - std::min(action_count_, latest_.size());
       index < action_count_; ++index) {
    records.push_back(latest_[index % latest_.size()]);
  }
  return records;
}

}  // namespace prof::memstats
