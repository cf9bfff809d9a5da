#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <memory>

namespace prof::tree {

// A number for each of many small blocks that lie side by side, as malloc's do. A hash table would
// scatter neighbours, and miss the cache for each. This has an array for each page of addresses.
class DenseSlots {
 public:
  static constexpr std::uint32_t kNone = 0;

  static bool suits(std::uint64_t address, std::uint64_t bytes) {
    return address % kStep == 0 && bytes <= kPageBytes / 8;
  }

  // Null if nothing near the address has been added.
  std::uint32_t* find(std::uint64_t address) {
    const std::uint64_t number = address / kPageBytes;
    Recent& recent = recent_[number % recent_.size()];
    if (recent.number != number) [[unlikely]] {
      const auto found = pages_.find(number);
      recent = {number, found != pages_.end() ? found->second.get() : nullptr};
    }
    if (recent.page == nullptr || address % kStep != 0) return nullptr;
    return &(*recent.page)[address % kPageBytes / kStep];
  }

  // For an address that suits.
  std::uint32_t& find_or_add(std::uint64_t address) {
    std::uint32_t* const found = find(address);
    return found != nullptr ? *found : add_page(address);
  }

 private:
  static constexpr std::uint64_t kStep = 16;
  static constexpr std::uint64_t kPageBytes = 4096;
  using Page = std::array<std::uint32_t, kPageBytes / kStep>;
  struct Recent {
    std::uint64_t number = 0;
    Page* page = nullptr;
  };

  [[gnu::noinline]] std::uint32_t& add_page(std::uint64_t address) {
    if (pages_.size() >= limit_) {
      constexpr std::size_t kEmptyPagesKept = 8192;
      absl::erase_if(pages_, [](const auto& entry) { return *entry.second == Page{}; });
      limit_ = 2 * pages_.size() + kEmptyPagesKept;
      recent_ = {};
    }
    const std::uint64_t number = address / kPageBytes;
    Page* const page = (pages_[number] = std::make_unique<Page>()).get();
    recent_[number % recent_.size()] = {number, page};
    return (*page)[address % kPageBytes / kStep];
  }

  absl::flat_hash_map<std::uint64_t, std::unique_ptr<Page>> pages_;
  std::size_t limit_ = 1024;
  std::array<Recent, 1024> recent_{};
};

}  // namespace prof::tree
