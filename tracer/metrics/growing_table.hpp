#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

namespace prof::metrics {

// Pointers that any thread reads with no lock, while one that holds the Lock adds more. Outgrown
// arrays stay until the end, since a reader may be in one; together they are less than the latest.
template <class Item>
class GrowingTable {
 public:
  using Slots = std::span<std::atomic<Item*>>;

  [[nodiscard]] Slots slots() const {
    Array* const array = current_.load(std::memory_order_acquire);
    return array != nullptr ? Slots(array->slots) : Slots();
  }

  // `fill` gets the old slots and the new ones, before anybody else sees those.
  template <class Fill>
  void grow(std::size_t size, Fill fill) {
    auto array = std::make_unique<Array>(size);
    fill(slots(), Slots(array->slots));
    array->older = std::move(latest_);
    latest_ = std::move(array);
    current_.store(latest_.get(), std::memory_order_release);
  }

 private:
  struct Array {
    explicit Array(std::size_t size) : slots(size) {}

    std::vector<std::atomic<Item*>> slots;
    std::unique_ptr<Array> older;
  };

  std::atomic<Array*> current_ = nullptr;
  std::unique_ptr<Array> latest_;
};

}  // namespace prof::metrics
