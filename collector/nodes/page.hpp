#pragma once

#include <absl/container/flat_hash_map.h>
#include <prof/nodes.hpp>

#include "collector/store/memory_row.hpp"
#include "collector/trace/lane_cursor.hpp"

namespace prof::nodes {

// An allocator's totals at some point, with their highest so far.
struct Levels {
  void apply(const store::MemoryRow& row) {
    totals.apply(row);
    peak_allocated = std::max(peak_allocated, totals.allocated);
    peak_reserved = std::max(peak_reserved, totals.reserved());
  }

  store::MemoryTotals totals{};
  std::uint64_t peak_allocated = 0;
  std::uint64_t peak_reserved = 0;
};

// Nodes that are stored together: a slice of a lane, or a piece of an allocator's log.
struct Page : detail::Counted {
  static constexpr std::uint32_t kNone = UINT32_MAX;

  // The text stays valid as long as the page.
  store::Name name(store::StoreReader& reader, store::NameId id) const {
    if (last_names_ == nullptr || !last_names_->holds(id)) find_names(reader, id);
    return (*last_names_)[id];
  }

  const Levels& levels_after(std::size_t event) const {
    Levels levels = levels_.empty() ? before : levels_.back();
    while (levels_.size() <= event) {
      levels.apply(events[levels_.size()]);
      levels_.push_back(levels);
    }
    return levels_[event];
  }

  store::LaneInfo lane{};
  std::int64_t position = 0;  // in the lane, or of the first event in the log
  trace::Slice slice{};
  const AllocatorInfo* allocator = nullptr;
  std::vector<store::MemoryRow> events{};  // with changes of tag, which are no nodes
  Levels before{};

  // Where the children of its spans may be. It is worked out when they are first asked for.
  mutable const Search* below = nullptr;
  // For nodes that are not stored beside their parents: the first with each, and the next after
  // each.
  absl::flat_hash_map<std::uint64_t, std::uint32_t> first_child{};
  std::vector<std::uint32_t> next_child{};

 private:
  void find_names(store::StoreReader& reader, store::NameId id) const {
    const auto page = reader.name_page(id);
    last_names_ = names_.try_emplace(page->first(), page).first->second.get();
  }

  mutable std::vector<Levels> levels_;
  mutable absl::flat_hash_map<store::NameId, std::shared_ptr<const store::NamePage>> names_;
  mutable const store::NamePage* last_names_ = nullptr;
};
using PagePtr = detail::Ref<Page>;

// A page of the lane's spans that are in the view. It may have none.
PagePtr load_lane_page(const trace::View& view, const store::LaneInfo& lane, std::int64_t position);

}  // namespace prof::nodes
