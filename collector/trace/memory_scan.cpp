#include "collector/trace/memory_scan.hpp"

namespace prof::trace {
namespace {

using store::MemoryOp;
using store::MemoryRow;

const AllocatorInfo& find_allocator(const store::StoreReader& reader, AllocatorId id) {
  const auto found = std::ranges::lower_bound(reader.allocators(), id, {}, &AllocatorInfo::id);
  if (found == reader.allocators().end() || found->id != id)
    throw Error(reader.path().string() + " has no allocator " + std::to_string(store::number(id)));
  return *found;
}

bool is_of_segment(const MemoryRow& row) {
  return row.op == MemoryOp::Reserve || row.op == MemoryOp::Release;
}

}  // namespace

MemoryWindow::MemoryWindow(const View& view, AllocatorId id)
    : log(view.reader(), find_allocator(view.reader(), id)),
      first(view.window().start_ns > 0 ? log.position_at(view.window().start_ns) : 0),
      last(std::max(first, log.position_at(view.window().end_ns))) {}

AllocatorScan::AllocatorScan(const View& view, const Filter& filter)
    : view_(view), filter_(filter) {
  if (!filter.parent) return;
  const std::optional<store::FoundRow> span = view.reader().find_row(*filter.parent);
  if (!span) {
    next_ = view.reader().allocators().size();
    return;
  }
  // An event can be stored a little later than its span, where its thread was held up, and a
  // device's records go by another clock.
  constexpr std::int64_t kSlackNs = 1'000'000;
  filter_.range =
      intersect(filter.range, {span->row().start - kSlackNs, span->row().end + kSlackNs});
}

bool AllocatorScan::next() {
  const std::vector<AllocatorInfo>& all = view_.reader().allocators();
  while (next_ < all.size()) {
    const AllocatorInfo& info = all[next_++];
    if (filter_.process.value_or(info.process) != info.process) continue;
    if (filter_.name && *filter_.name != info.name) continue;
    MemoryWindow& found = window_.emplace(view_, info.id);
    first_ = std::clamp(found.log.position_at(filter_.range.start_ns), found.first, found.last);
    last_ = std::clamp(found.log.position_at(filter_.range.end_ns), first_, found.last);
    return true;
  }
  first_ = last_ = 0;
  return false;
}

std::string_view MemoryText::label(store::LabelId label) {
  if (label == store::LabelId{}) return {};
  return label_ = store::read_label(reader_, label);
}

std::string_view MemoryText::scope(store::SiteId site) {
  return scope_ = store::read_label(reader_, scopes_.get(site, [&] {
           while (site != store::SiteId{}) {
             const store::SiteNode node = store::read_site_node(reader_, site);
             if (node.is_scope()) return store::label_of(node.name);
             site = node.parent;
           }
           return store::LabelId{};
         }));
}

store::FrameId MemoryText::stack(store::SiteId site) {
  return stacks_.get(site, [&] {
    while (site != store::SiteId{}) {
      const store::SiteNode node = store::read_site_node(reader_, site);
      if (!node.is_tag) return node.stack;
      site = node.parent;
    }
    return store::FrameId{};
  });
}

bool MemoryEventScan::next_batch() {
  while (position_ >= allocators_.last()) {
    if (!allocators_.next()) return false;
    MemoryWindow& window = allocators_.window();
    position_ = allocators_.first();
    if (position_ == allocators_.last()) continue;
    const store::MemoryReader::Peak peak = window.log.peak(window.first, position_);
    totals_ = window.log.totals_at(position_);
    event_ = {.allocator = window.log.info().id,
              .process = window.log.info().process,
              .peak_allocated_bytes = peak.allocated,
              .peak_reserved_bytes = peak.reserved};
  }
  batch_ = allocators_.window().log.rows(position_, allocators_.last());
  return true;
}

bool MemoryEventScan::next() {
  do {
    if (batch_.empty() && !next_batch()) return false;
    row_ = batch_.data();
    batch_ = batch_.subspan(1);
    event_.sequence = position_++;
    totals_.apply(*row_);
    event_.peak_allocated_bytes = std::max(event_.peak_allocated_bytes, totals_.allocated);
    event_.peak_reserved_bytes = std::max(event_.peak_reserved_bytes, totals_.reserved());
  } while (row_->op > MemoryOp::Failure || !allocators_.passes(*row_));
  event_.track = row_->origin.track;
  event_.span = row_->origin.span;
  event_.time_ns = row_->time;
  event_.type = static_cast<MemoryEventType>(row_->op);
  event_.address = row_->address;
  event_.bytes = row_->bytes;
  event_.label = text_.label(row_->label);
  event_.allocated_bytes = totals_.allocated;
  event_.reserved_bytes = totals_.reserved();
  return true;
}

// A block is known from its own row, so a filter on its start needs nothing from before that. A
// segment's row may be only a change to it.
bool LifetimeScan::next_allocator() {
  if (!allocators_.next()) return false;
  MemoryWindow& window = allocators_.window();
  position_ = allocators_.first();
  live_ = {};
  if (of_segments_ || position_ == window.first) {
    store::LiveMemory before = window.log.live_at(position_);
    if (of_segments_) {
      for (const auto& [address, segment] : before.segments().by_address()) live_.apply(segment);
    } else {
      for (const MemoryRow& block : before.take_blocks()) {
        if (allocators_.passes(block)) live_.apply(block);
      }
    }
  }
  return is_in_log_ = true;
}

bool LifetimeScan::next_ended() {
  MemoryWindow& window = allocators_.window();
  while (position_ < allocators_.last() || !live_.is_empty()) {
    if (batch_.empty()) batch_ = window.log.rows(position_, window.last);
    if (batch_.empty()) break;
    const MemoryRow& row = batch_.front();
    batch_ = batch_.subspan(1);
    ++position_;
    if (is_of_segment(row) != of_segments_) continue;
    if (row.op == MemoryOp::Allocate && !allocators_.passes(row)) continue;
    if (const std::optional<MemoryRow> ended = live_.apply(row)) {
      start_ = *ended;
      end_ = &row;
      return true;
    }
  }
  batch_ = {};
  return false;
}

bool LifetimeScan::next() {
  for (;;) {
    if (is_in_log_) {
      if (next_ended()) return true;
      is_in_log_ = false;
      never_ended_ = live_.take_blocks();
      for (const auto& [address, segment] : live_.segments().by_address())
        never_ended_.push_back(segment);
      std::ranges::sort(never_ended_, std::greater(),
                        [](const MemoryRow& row) { return std::pair(row.time, row.address); });
    }
    if (!never_ended_.empty()) {
      start_ = never_ended_.back();
      end_ = nullptr;
      never_ended_.pop_back();
      return true;
    }
    if (!next_allocator()) return false;
  }
}

}  // namespace prof::trace
