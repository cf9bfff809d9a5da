// Reports a std::pmr resource to prof. Link prof::memstats.
//
//   prof::Allocator stats("requests");
//   prof::ReportingResource below(stats, prof::ReportAs::Segments);
//   std::pmr::synchronized_pool_resource pool(&below);
//   prof::ReportingResource above(stats, prof::ReportAs::Blocks, &pool);
//   std::pmr::vector<int> numbers(&above);
#pragma once

#include <prof/memory.hpp>

#include <memory_resource>

namespace prof {

enum class ReportAs : std::uint8_t {
  Blocks,    // above a pool, or alone. It retries with the OOM callback, and reports failures
  Segments,  // below a pool, so that its free blocks show
};

// Passes each call on to `upstream`. Both that and `allocator` must outlive it.
class ReportingResource final : public std::pmr::memory_resource {
 public:
  explicit ReportingResource(
      const Allocator& allocator, ReportAs role = ReportAs::Blocks,
      std::pmr::memory_resource* upstream = std::pmr::get_default_resource()) noexcept
      : allocator_(allocator), role_(role), upstream_(upstream) {}

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    const auto attempt = [&]() -> void* {
      try {
        return upstream_->allocate(bytes, alignment);
      } catch (const std::bad_alloc&) {
        return nullptr;
      }
    };
    void* memory = role_ == ReportAs::Blocks ? allocator_.with_retries(bytes, attempt) : attempt();
    if (memory == nullptr) throw std::bad_alloc();
    // A request for nothing may get an address that is in use.
    if (bytes == 0) return memory;
    role_ == ReportAs::Blocks ? allocator_.allocated(memory, bytes)
                              : allocator_.reserved(memory, bytes);
    return memory;
  }

  void do_deallocate(void* memory, std::size_t bytes, std::size_t alignment) override {
    if (bytes != 0)
      role_ == ReportAs::Blocks ? allocator_.freed(memory) : allocator_.released(memory);
    upstream_->deallocate(memory, bytes, alignment);
  }

  [[nodiscard]] bool do_is_equal(const std::pmr::memory_resource& other) const noexcept override {
    return this == &other;
  }

  const Allocator& allocator_;
  ReportAs role_;
  std::pmr::memory_resource* upstream_;
};

}  // namespace prof
