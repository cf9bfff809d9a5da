#pragma once

#include <prof/memory.hpp>

#include <array>
#include <cstddef>
#include <map>
#include <memory_resource>
#include <mutex>
#include <optional>
#include <set>

namespace sample {

enum class Policy : std::uint8_t {
  BestFit,
  SizeClasses,  // requests are rounded up to one of four sizes in each doubling
  SplitLimit,   // a large segment holds one block, and is never split
};

// Keeps the segments that it gets from the system, and cuts blocks from them. Small requests have
// a pool of their own, so that they do not pin down large segments.
class CachingAllocator final : public std::pmr::memory_resource {
 public:
  CachingAllocator(Policy policy, std::size_t capacity);
  ~CachingAllocator() override;
  CachingAllocator(const CachingAllocator&) = delete;
  CachingAllocator& operator=(const CachingAllocator&) = delete;

  [[nodiscard]] const prof::Allocator& hooks() const { return hooks_; }

 private:
  struct Segment {
    std::byte* base;
    std::size_t bytes;
    std::size_t pool;
  };
  // Part of a segment. Segments are numbered, so that ties do not depend on their addresses.
  struct Run {
    std::size_t bytes;
    std::size_t segment;
    std::size_t offset;
    auto operator<=>(const Run&) const = default;
  };

  void* do_allocate(std::size_t requested, std::size_t alignment) override;
  void do_deallocate(void* memory, std::size_t bytes, std::size_t alignment) override;
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  std::optional<Run> take(std::size_t pool, std::size_t bytes);
  std::optional<Run> new_segment(std::size_t pool, std::size_t bytes);
  void add_free(const Run& run);
  void remove_free(Run run);
  std::size_t release_cache();

  Policy policy_;
  std::size_t capacity_;
  prof::Allocator hooks_;
  std::mutex mutex_;
  std::size_t reserved_ = 0;
  std::size_t segment_count_ = 0;
  std::map<std::size_t, Segment> segments_;
  std::array<std::set<Run>, 3> free_by_size_;
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> free_by_place_;
  std::map<void*, Run> used_;
};

}  // namespace sample
