#pragma once

#include <prof/trace.hpp>

#include <optional>
#include <string>

#include "collector/store/memory_reader.hpp"
#include "collector/trace/view.hpp"

namespace prof::trace {

// An allocator's log, with the positions at which a view's window starts and ends.
struct MemoryWindow {
  // Throws if there is no such allocator.
  MemoryWindow(const View& view, AllocatorId id);

  store::MemoryReader log;
  std::int64_t first;
  std::int64_t last;
};

// Goes through the allocators that pass a filter, with the part of each log that does. In these
// scans a Filter's `name` is the allocator's, and its `parent` the span that was open.
class AllocatorScan {
 public:
  AllocatorScan(const View& view, const Filter& filter);

  bool next();
  MemoryWindow& window() { return *window_; }  // NOLINT(bugprone-unchecked-optional-access)
  // Within the window.
  [[nodiscard]] std::int64_t first() const { return first_; }
  [[nodiscard]] std::int64_t last() const { return last_; }
  [[nodiscard]] bool passes(const store::MemoryRow& row) const {
    return (!filter_.parent || row.origin.span == *filter_.parent) &&
           filter_.range.overlaps(row.time, row.time);
  }

 private:
  const View& view_;
  Filter filter_;
  std::size_t next_ = 0;
  std::optional<MemoryWindow> window_;
  std::int64_t first_ = 0;
  std::int64_t last_ = 0;
};

// Remembers the text of labels, and sites' scopes and stacks. Text is valid until the next of its
// sort.
class MemoryText {
 public:
  explicit MemoryText(store::StoreReader& reader) : reader_(reader) {}

  std::string_view label(store::LabelId label);
  std::string_view scope(store::SiteId site);
  store::FrameId stack(store::SiteId site);

 private:
  store::StoreReader& reader_;
  std::string label_;
  std::string scope_;
  store::Memo<store::SiteId, store::LabelId> scopes_;
  store::Memo<store::SiteId, store::FrameId> stacks_;
};

inline std::int64_t row_id_of(AllocatorId allocator, std::int64_t within) {
  constexpr std::uint64_t kOdd = 0x9e37'79b9'7f4a'7c15;
  return static_cast<std::int64_t>(store::number(allocator) * kOdd +
                                   static_cast<std::uint64_t>(within));
}

// Allocator by allocator, each in order.
class MemoryEventScan {
 public:
  MemoryEventScan(const View& view, const Filter& filter)
      : allocators_(view, filter), text_(view.reader()) {}

  bool next();
  [[nodiscard]] const MemoryEvent& event() const { return event_; }
  [[nodiscard]] const store::MemoryRow& row() const { return *row_; }
  const AllocatorInfo& allocator() { return allocators_.window().log.info(); }
  [[nodiscard]] std::int64_t row_id() const { return row_id_of(event_.allocator, event_.sequence); }

 private:
  bool next_batch();

  AllocatorScan allocators_;
  MemoryText text_;
  std::span<const store::MemoryRow> batch_;
  const store::MemoryRow* row_ = nullptr;
  std::int64_t position_ = 0;
  store::MemoryTotals totals_;
  MemoryEvent event_;
};

// Joins each block, or each segment, to its end. They come in the order in which they ended, and
// then those that never did. A segment that is resized ends, and begins again.
class LifetimeScan {
 public:
  LifetimeScan(const View& view, const Filter& filter, bool of_segments)
      : allocators_(view, filter), of_segments_(of_segments) {}

  bool next();
  [[nodiscard]] const store::MemoryRow& start() const { return start_; }
  // Null if it was live at the end of the window.
  [[nodiscard]] const store::MemoryRow* end() const { return end_; }
  const AllocatorInfo& allocator() { return allocators_.window().log.info(); }
  std::int64_t row_id() {
    return end_ != nullptr ? row_id_of(allocator().id, position_)
                           : ~row_id_of(allocator().id, static_cast<std::int64_t>(start_.address));
  }

 private:
  bool next_allocator();
  bool next_ended();

  AllocatorScan allocators_;
  bool of_segments_;
  bool is_in_log_ = false;
  std::int64_t position_ = 0;
  std::span<const store::MemoryRow> batch_;
  store::LiveMemory live_;
  std::vector<store::MemoryRow> never_ended_;
  store::MemoryRow start_;
  const store::MemoryRow* end_ = nullptr;
};

}  // namespace prof::trace
