#include "memstats/hooks/registry.hpp"

#include <pthread.h>

#include <mutex>
#include <new>
#include <utility>

namespace prof::memstats {
namespace {

// All zero to begin with and never destroyed, so other libraries' constructors and destructors can
// use them. The first two lists only grow, at their heads.
constinit SpinLock lock;
constinit std::atomic<prof_allocator*> allocators = nullptr;
constinit PlaceTotals* places = nullptr;
constinit prof_allocator* idle = nullptr;
constinit std::uint32_t allocator_count = 0;

Label place_name(const char* given) {
  std::array<char, PROF_LABEL_BYTES> name{};
  std::ranges::transform(Label(given).view(), name.begin(), [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  });
  const std::string_view text = name.data();
  return Label(text.empty() || text == "cpu" ? "host" : name.data());
}

PlaceTotals* find_locked(const Label& name) {
  PlaceTotals* place = places;
  while (place != nullptr && place->name.view() != name.view()) place = place->next;
  return place;
}

void add_counts(prof_memory_stats& sum, const prof_memory_stats& more) {
  sum.allocations += more.allocations;
  sum.frees += more.frees;
  sum.failures += more.failures;
  sum.bad_calls += more.bad_calls;
}

template <class Visit>
void for_each_open(Visit visit) {
  for (prof_allocator* allocator = allocators; allocator != nullptr; allocator = allocator->next) {
    const std::scoped_lock held(allocator->lifetime);
    if (allocator->is_open) visit(allocator->tracker);
  }
}

[[gnu::constructor]] void on_load() {
  SoleUser::prepare();
  prof_detail_listen([](wire::Moment moment) {
    if (moment == wire::Moment::Start) for_each_open([](Tracker& tracker) { tracker.catch_up(); });
  });
  // Taking the locks before a fork could deadlock with the owner's own handlers. So in the child,
  // a change that another thread was making may be half done.
  pthread_atfork(nullptr, nullptr, [] {
    lock.unlock();
    for (PlaceTotals* place = places; place != nullptr; place = place->next)
      place->sole_user.reset();
    for (prof_allocator* one = allocators; one != nullptr; one = one->next) {
      one->lifetime.unlock();
      one->tracker.enter_child();
      one->lister.unlock_in_child();
      one->owner.unlock_in_child();
    }
  });
}

}  // namespace

prof_allocator* open_allocator(const char* name, const prof_allocator_options& options) {
  std::unique_lock held(lock);
  const Label wanted = place_name(options.place);
  PlaceTotals* place = find_locked(wanted);
  if (place == nullptr) {
    void* memory = map_pages(sizeof(PlaceTotals));
    if (memory == nullptr) return nullptr;
    places = place = new (memory) PlaceTotals{.name = wanted, .next = places};
  }
  prof_allocator* allocator = idle;
  if (allocator != nullptr) {
    idle = allocator->next_idle;
  } else {
    void* memory = map_pages(sizeof(prof_allocator));
    if (memory == nullptr) return nullptr;
    allocator = new (memory) prof_allocator;
    allocator->next = allocators;
    allocators = allocator;
  }
  if (place->open_allocators++ == 0) place->sole_user.reset();
  const std::uint32_t id = ++allocator_count;
  held.unlock();

  {
    const std::scoped_lock opening(allocator->lifetime);
    allocator->tracker.open(id, name != nullptr && name[0] != '\0' ? name : "allocator", *place,
                            options.capacity_bytes);
    allocator->lister.set(nullptr, nullptr);
    allocator->owner.reset(options.max_retries);
    allocator->wants_stacks = options.stacks != 0;
    allocator->has_python_stacks = false;
    allocator->is_open = true;
  }
  allocator->tracker.catch_up();
  return allocator;
}

void close_allocator(prof_allocator& allocator) {
  {
    const std::scoped_lock closing(allocator.lifetime);
    if (!std::exchange(allocator.is_open, false)) return;
  }
  const prof_memory_stats last = allocator.tracker.stats();
  allocator.tracker.close();
  const std::scoped_lock held(lock);
  add_counts(allocator.tracker.place().of_retired, last);
  --allocator.tracker.place().open_allocators;
  allocator.next_idle = std::exchange(idle, &allocator);
}

PlaceTotals* find_place(const char* name) {
  const std::scoped_lock held(lock);
  return find_locked(place_name(name));
}

prof_memory_stats stats_of(const PlaceTotals& place) {
  std::unique_lock held(lock);
  prof_memory_stats sum = place.of_retired;
  held.unlock();
  for_each_open([&](const Tracker& tracker) {
    if (&tracker.place() != &place) return;
    const prof_memory_stats stats = tracker.stats();
    add_counts(sum, stats);
    sum.offloaded_bytes += stats.offloaded_bytes;
  });
  place.totals.fill(sum);
  return sum;
}

}  // namespace prof::memstats
