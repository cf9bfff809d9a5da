#pragma once

#include <prof/metrics.h>

#include <atomic>
#include <bit>
#include <span>
#include <string>
#include <vector>

#include "tracer/metrics/bucket_finder.hpp"
#include "tracer/metrics/growing_table.hpp"
#include "tracer/metrics/thread_numbers.hpp"

// The value for one tuple of labels. A counter or a histogram has a shard for each thread, which
// only that thread writes, so an update takes no atomic operation and shares no cache line.
struct prof_cell {
 public:
  using Word = std::atomic<std::uint64_t>;

  prof_cell(prof_metric_type type, const prof::metrics::BucketFinder& finder,
            std::vector<std::string> values)
      : type_(type), finder_(finder), values_(std::move(values)) {}
  ~prof_cell();
  prof_cell(const prof_cell&) = delete;
  prof_cell& operator=(const prof_cell&) = delete;

  [[nodiscard]] prof_metric_type type() const { return type_; }
  [[nodiscard]] std::span<const double> bounds() const { return finder_.bounds(); }
  [[nodiscard]] const std::vector<std::string>& values() const { return values_; }

  void count(std::uint64_t amount) {
    if (Word* shard = own_shard()) set(*shard, get(*shard) + amount);
  }

  void sample(double value) {
    Word* const shard = own_shard();
    if (shard == nullptr) return;
    set_real(shard[kSum], real(shard[kSum]) + value);
    set_real(shard[kSquares], real(shard[kSquares]) + value * value);
    set_real(shard[kMin], std::min(real(shard[kMin]), value));
    set_real(shard[kMax], std::max(real(shard[kMax]), value));
    Word& bucket = shard[kBuckets + finder_.index_of(value)];
    bucket.store(get(bucket) + 1, std::memory_order_release);
  }

  [[nodiscard]] std::int64_t integer() const;
  [[nodiscard]] double real() const { return real(gauge); }
  // `buckets` may be null.
  prof_histogram histogram(std::uint64_t* buckets) const;

  Word gauge = 0;
  std::string text;  // under the Lock

  // The sampler's, under the Lock.
  struct Sampled {
    std::uint64_t round = 0;
    std::uint64_t bits = 0;
  } sampled;

 private:
  // Places in a histogram's shard.
  static constexpr std::size_t kSum = 0;
  static constexpr std::size_t kSquares = 1;
  static constexpr std::size_t kMin = 2;
  static constexpr std::size_t kMax = 3;
  static constexpr std::size_t kBuckets = 4;

  static std::uint64_t get(const Word& word) { return word.load(std::memory_order_relaxed); }
  static void set(Word& word, std::uint64_t value) { word.store(value, std::memory_order_relaxed); }
  static double real(const Word& word) { return std::bit_cast<double>(get(word)); }
  static void set_real(Word& word, double value) { set(word, std::bit_cast<std::uint64_t>(value)); }

  Word* own_shard() {
    const auto slots = shards_.slots();
    const std::uint32_t number = prof::metrics::thread_number;
    Word* const shard =
        number < slots.size() ? slots[number].load(std::memory_order_relaxed) : nullptr;
    return shard != nullptr ? shard : add_shard();
  }
  // Null if there is no memory.
  [[gnu::noinline]] Word* add_shard() noexcept;

  prof_metric_type type_;
  const prof::metrics::BucketFinder& finder_;
  prof::metrics::GrowingTable<Word> shards_;
  std::vector<std::string> values_;
};
