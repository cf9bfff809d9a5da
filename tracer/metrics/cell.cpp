#include "tracer/metrics/cell.hpp"

#include <algorithm>
#include <limits>
#include <new>

#include "tracer/metrics/sampler.hpp"
#include "tracer/recorder/guest.hpp"

namespace {

// Two cache lines, since processors fetch them in pairs.
constexpr std::size_t kShardAlignment = 128;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

}  // namespace

prof_cell::~prof_cell() {
  for (const std::atomic<Word*>& shard : shards_.slots())
    ::operator delete(shard.load(), std::align_val_t{kShardAlignment});
}

prof_cell::Word* prof_cell::add_shard() noexcept try {
  const prof::recorder::Guest guest;
  prof::metrics::sample_again_after_fork();
  const prof::metrics::Lock lock;
  if (!lock) return nullptr;
  const std::size_t number = prof::metrics::number_this_thread();
  if (number >= shards_.slots().size()) {
    shards_.grow(std::bit_ceil(number + 1), [](auto old, auto grown) {
      for (std::size_t index = 0; index < old.size(); ++index) grown[index] = old[index].load();
    });
  }
  std::atomic<Word*>& slot = shards_.slots()[number];
  if (slot != nullptr) return slot;

  const std::size_t words = kBuckets + bounds().size() + 1;
  const std::size_t bytes =
      (words * sizeof(Word) + kShardAlignment - 1) / kShardAlignment * kShardAlignment;
  auto* shard = static_cast<Word*>(::operator new(bytes, std::align_val_t{kShardAlignment}));
  std::uninitialized_value_construct_n(shard, words);
  set_real(shard[kMin], kInfinity);
  set_real(shard[kMax], -kInfinity);
  return slot = shard;
} catch (const std::bad_alloc&) {
  return nullptr;
}

std::int64_t prof_cell::integer() const {
  std::uint64_t sum = get(gauge);
  for (const std::atomic<Word*>& slot : shards_.slots()) {
    if (const Word* shard = slot.load()) sum += get(*shard);
  }
  return static_cast<std::int64_t>(sum);
}

prof_histogram prof_cell::histogram(std::uint64_t* buckets) const {
  if (buckets != nullptr) std::fill_n(buckets, bounds().size() + 1, 0);
  prof_histogram all{.min = kInfinity, .max = -kInfinity};
  for (const std::atomic<Word*>& slot : shards_.slots()) {
    const Word* shard = slot.load();
    if (shard == nullptr) continue;
    // These first, so that the rest has every sample that is counted.
    for (std::size_t bucket = 0; bucket <= bounds().size(); ++bucket) {
      const std::uint64_t count = shard[kBuckets + bucket].load(std::memory_order_acquire);
      all.count += count;
      if (buckets != nullptr) buckets[bucket] += count;
    }
    all.sum += real(shard[kSum]);
    all.sum_of_squares += real(shard[kSquares]);
    all.min = std::min(all.min, real(shard[kMin]));
    all.max = std::max(all.max, real(shard[kMax]));
  }
  return all.count != 0 ? all : prof_histogram{};
}
