#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <list>
#include <memory>

namespace prof::store {

// Remembers answers, and forgets them all when there are too many.
template <class Key, class Value>
class Memo {
 public:
  template <class Compute>
  Value get(const Key& key, Compute compute) {
    if (const auto found = values_.find(key); found != values_.end()) return found->second;
    if (values_.size() == kMaxValues) values_.clear();
    return values_.emplace(key, compute()).first->second;
  }

 private:
  static constexpr std::size_t kMaxValues = 28'000;

  absl::flat_hash_map<Key, Value> values_;
};

// Keeps the most recently used pages within a budget. A page is found by any key from its first.
template <class Key, class Page>
class PageCache {
 public:
  explicit PageCache(std::size_t budget_bytes) : budget_bytes_(budget_bytes) {}

  std::shared_ptr<const Page> find(Key key) {
    auto after = by_first_.upper_bound(key);
    if (after == by_first_.begin()) return nullptr;
    const auto entry = (--after)->second;
    if (!entry->page->holds(key)) return nullptr;
    entries_.splice(entries_.begin(), entries_, entry);
    return entry->page;
  }

  void add(Key first, std::shared_ptr<const Page> page, std::size_t bytes) {
    if (const auto old = by_first_.find(first); old != by_first_.end()) drop(old->second);
    entries_.push_front({.first = first, .page = std::move(page), .bytes = bytes + kEntryBytes});
    by_first_[first] = entries_.begin();
    bytes_ += entries_.front().bytes;
    while (bytes_ > budget_bytes_ && entries_.size() > 1) drop(std::prev(entries_.end()));
  }

 private:
  static constexpr std::size_t kEntryBytes = 256;

  struct Entry {
    Key first;
    std::shared_ptr<const Page> page;
    std::size_t bytes;
  };
  using Position = typename std::list<Entry>::iterator;

  void drop(Position entry) {
    bytes_ -= entry->bytes;
    by_first_.erase(entry->first);
    entries_.erase(entry);
  }

  std::size_t budget_bytes_;
  std::size_t bytes_ = 0;
  std::list<Entry> entries_;
  absl::btree_map<Key, Position> by_first_;
};

}  // namespace prof::store
