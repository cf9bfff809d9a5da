#include "collector/nodes/distant_children.hpp"

#include "collector/trace/memory_scan.hpp"

namespace prof::nodes {
namespace {

constexpr auto kRows = static_cast<std::int64_t>(store::kChunkRows);

// With the node's index and its parent, from the last to the first.
template <class Visit>
void for_each_child(const trace::Slice& work, std::span<const store::MemoryRow> events,
                    Visit visit) {
  for (std::size_t index = work.last; index-- > work.first;) {
    if (const SpanId parent = work.chunk->rows[index].parent; parent != SpanId{})
      visit(index, store::number(parent));
  }
  for (std::size_t index = events.size(); index-- > 0;) {
    if (events[index].op > store::MemoryOp::Failure) continue;
    const store::Origin& origin = events[index].origin;
    visit(index, origin.span != SpanId{} ? store::number(origin.span)
                                         : DistantChildren::root_of(origin.track));
  }
}

}  // namespace

PagePtr load_lane_page(const trace::View& view, const store::LaneInfo& lane,
                       std::int64_t position) {
  PagePtr page(new Page);
  store::StoreReader& reader = view.reader();
  page->lane = lane;
  page->position = position;
  page->slice =
      trace::slice_of(reader.load(reader.chunk_at(lane.id, position), false), view.window());
  if (page->slice.first != page->slice.last) trace::clip_to_window(view, lane, page->slice);
  return page;
}

PagePtr DistantChildren::load(const Source& source) {
  if (source.allocator == nullptr) return load_lane_page(view_, source.lane, source.position);
  PagePtr page(new Page);
  page->allocator = source.allocator;
  page->lane.process = source.allocator->process;
  if (!log_ || &log_->info() != source.allocator) log_.emplace(view_.reader(), *source.allocator);
  const std::span<const store::MemoryRow> rows = log_->rows(source.position, source.last);
  page->events.assign(rows.begin(), rows.end());
  page->position = source.position;
  page->before = source.before;
  return page;
}

void DistantChildren::add(const Source& source, const trace::Slice& work,
                          std::span<const store::MemoryRow> events) {
  const auto number = static_cast<std::uint32_t>(sources_.size());
  const NodeType type = source.allocator != nullptr ? NodeType::Memory : NodeType::Device;
  sources_.push_back(source);
  Candidate* latest = nullptr;
  for_each_child(work, events, [&](std::size_t, std::uint64_t parent) {
    if (latest == nullptr || latest->lowest / store::kChunkRows != parent / store::kChunkRows) {
      std::vector<Candidate>& all = by_block_[parent / store::kChunkRows];
      if (all.empty() || all.back().page != number) all.push_back({parent, parent, number, type});
      latest = &all.back();
    }
    latest->lowest = std::min(latest->lowest, parent);
    latest->highest = std::max(latest->highest, parent);
  });
}

void DistantChildren::index_memory(const AllocatorInfo& allocator) {
  trace::MemoryWindow window(view_, allocator.id);
  const store::MemoryTotals start = window.log.totals_at(window.first);
  Source source{.allocator = &allocator,
                .last = window.first,
                .before = {start, start.allocated, start.reserved()}};
  while (source.last < window.last) {
    source.position = source.last;
    source.last = std::min((source.position / kRows + 1) * kRows, window.last);
    const std::span<const store::MemoryRow> events = window.log.rows(source.position, source.last);
    add(source, {}, events);
    for (const store::MemoryRow& row : events) source.before.apply(row);
  }
}

void DistantChildren::index(ProcessId process) {
  if (!indexed_.insert(process).second) return;
  store::StoreReader& reader = view_.reader();
  for (const store::LaneInfo& lane : reader.stream_lanes(process)) {
    if (lane.kind != LaneKind::Span || lane.depth != 0) continue;
    for (std::int64_t position = trace::seek(reader, lane.id, view_.window().start_ns);
         position < reader.chunk_count(lane.id) &&
         reader.chunk_at(lane.id, position).start_ns < view_.window().end_ns;
         ++position) {
      const Source source{.lane = lane, .position = position};
      add(source, load(source)->slice, {});
    }
  }
  for (const AllocatorInfo& allocator : reader.allocators()) {
    if (allocator.process == process) index_memory(allocator);
  }
}

std::vector<DistantChildren::Candidate> DistantChildren::candidates(ProcessId process,
                                                                    std::uint64_t parent) {
  index(process);
  const auto found = by_block_.find(parent / store::kChunkRows);
  return found != by_block_.end() ? found->second : std::vector<Candidate>();
}

std::vector<DistantChildren::Candidate> DistantChildren::roots() {
  for (const AllocatorInfo& allocator : view_.reader().allocators()) index(allocator.process);
  std::vector<Candidate> all;
  for (const auto& [block, some] : by_block_) {
    if (block >= root_of({}) / store::kChunkRows) std::ranges::copy(some, std::back_inserter(all));
  }
  std::ranges::sort(all, {}, [](const Candidate& one) { return std::pair(one.lowest, one.page); });
  return all;
}

const PagePtr& DistantChildren::page(std::uint32_t number) {
  Cached& latest = latest_[sources_[number].allocator != nullptr ? 1 : 0];
  if (!latest.page || latest.number != number) latest = {number, load_with_links(number)};
  return latest.page;
}

PagePtr DistantChildren::load_with_links(std::uint32_t number) {
  if (const auto cached = pages_.find(number)) return cached->page;
  const PagePtr page = load(sources_[number]);
  page->next_child.resize(std::max(page->slice.last, page->events.size()));
  if (page->events.empty()) page->first_child.reserve(page->next_child.size());
  for_each_child(page->slice, page->events, [&](std::size_t index, std::uint64_t parent) {
    page->next_child[index] =
        std::exchange(page->first_child.try_emplace(parent, Page::kNone).first->second,
                      static_cast<std::uint32_t>(index));
  });
  const std::size_t bytes =
      page->next_child.size() * (sizeof(store::MemoryRow) + sizeof(Levels) + 32) +
      (page->slice.chunk ? page->slice.chunk->args.size() : 0);
  pages_.add(number, std::make_shared<Cached>(number, page), bytes);
  return page;
}

}  // namespace prof::nodes
